defaults:
  - diarization
  - _self_

corpus:
  script: librispeech
  options:
    url: https://www.openslr.org/resources/12
    parts: [train-clean-100, dev-clean, test-clean]

voices:
  shortest_seconds: 9.0
  held_out_share: 0.08

speaker:
  optim: {lr: 3.5e-3}
  train: {steps: 12000, patience: 10}
