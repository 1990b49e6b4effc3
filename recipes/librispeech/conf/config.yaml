defaults:
  - diarization
  - _self_

corpus:
  script: librispeech
  options:
    url: https://www.openslr.org/resources/12
    parts: [train-clean-100, dev-clean, test-clean]
