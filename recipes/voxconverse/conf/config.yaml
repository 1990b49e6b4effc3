defaults:
  - meetings
  - _self_

corpus:
  script: voxconverse
  options:
    url: https://www.robots.ox.ac.uk/~vgg/data/voxconverse/data
    references_url: https://github.com/joonson/voxconverse/archive/refs/heads/master.zip

score:
  collar_seconds: 0.25
  skip_overlap: false
