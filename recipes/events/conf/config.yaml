defaults:
  - common
  - events: default
  - override frontend: logmel
  - _self_

workflow: events

corpus:
  script: events
  options:
    synthetic_clips: 60
