# @package osd
# For runs of a minute or less.
model:
  _target_: convnet
  stem: [[16, 2, 2], [32, 2, 2]]  # channels, time stride, frequency stride
  channels: 64
  dilations: [1, 2, 4, 8]
optim: {lr: 8e-3}
train: {chunk_seconds: 5.0}
