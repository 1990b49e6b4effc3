# A frame every 40 ms. For shorter events, lower the time strides.
_target_: convnet
stem: [[16, 2, 1], [32, 2, 2], [64, 1, 2], [64, 1, 1], [128, 1, 2]]  # channels, time stride, frequency stride
pool_frequency: true
channels: 128
dilations: [1, 2, 4, 8]
dropout: 0.2
