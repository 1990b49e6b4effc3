defaults:
  - meetings
  - _self_

corpus:
  script: meetings
  dir: null  # your folder, here or as corpus.dir=... on the command line
