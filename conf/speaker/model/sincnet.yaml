# @package speaker
# The fast SincNet: on the waveform, with a frame every 40 ms.
model:
  _target_: sincnet
  first_layer: sinc
  filters: 80
  length: 251  # taps
  sinc_stride: 8  # samples
  padding: null  # samples; null centres the first filter on the first sample
  dilation: 1
  low_hertz: 30  # the range over which the filters start, evenly in mel
  high_hertz: null  # null is 100 Hz below Nyquist
  channels: 128
  dilations: [1, 2]
  hidden_size: 256
  embedding_size: 64
train: {steps: 3000, batch_size: 64, chunk_seconds: 0.8}
