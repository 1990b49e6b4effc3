# @package speaker
# On fbank, with a frame every 40 ms.
model:
  _target_: convnet
  stem: [[32, 2, 2], [32, 1, 1], [64, 2, 2], [64, 1, 1]]  # channels, time stride, frequency stride
  channels: 256
  dilations: [1, 2]
  hidden_size: 512
  embedding_size: 128
optim: {lr: 3.5e-3}
train: {steps: 12000, patience: 10}
