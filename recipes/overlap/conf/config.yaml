defaults:
  - overlap
  - _self_

corpus:
  dir: null  # your folder, here or as corpus.dir=... on the command line
