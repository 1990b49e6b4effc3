defaults:
  - meetings
  - _self_

corpus:
  script: aishell4
  channel: 1  # of the array's eight
  options:
    url: https://www.openslr.org/resources/111

score:
  collar_seconds: 0.0
  skip_overlap: false
