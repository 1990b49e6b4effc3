defaults:
  - common
  - events: default
  - override frontend: logmel
  - _self_

corpus:
  script: events
  options:
    synthetic_clips: 60
