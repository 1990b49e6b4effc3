defaults:
  - common
  - events: default
  - _self_

corpus:
  script: events
  options:
    synthetic_clips: 60
