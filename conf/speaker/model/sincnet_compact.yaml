# @package speaker
# The compact SincNet: stride 1 on chunks of 200 ms, two convolutions and one dense layer.
model:
  _target_: chunk_sincnet
  filters: 80
  length: 251  # taps
  sinc_stride: 1  # samples
  padding: 0
  dilation: 1
  low_hertz: 30  # the range over which the filters start, evenly in mel
  high_hertz: null  # null is 100 Hz below Nyquist
  channels: 60
  dense_sizes: [512]
  embedding_size: 256
  layer_norm: false
  chunk_seconds: 0.2
  hop_seconds: 0.1  # between chunks, at inference
optim: {name: adamw, lr: 1e-3}
train: {chunk_seconds: 0.2, batch_size: 128}
margin: 0.0
