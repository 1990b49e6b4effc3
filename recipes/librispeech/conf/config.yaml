defaults:
  - diarization
  - override diarize/clustering: centroid_wccn
  - _self_

corpus:
  script: librispeech
  options:
    url: https://www.openslr.org/resources/12
    parts: [train-clean-100, dev-clean, test-clean]

# An embedder that learned from read speech finds that a voice varies far more in a real conversation.
diarize:
  first_pass: {wccn: true}
