# A frame every 40 ms.
_target_: convnet
stem: [[8, 2, 1], [16, 2, 2], [16, 1, 1], [32, 1, 2], [32, 1, 2]]  # channels, time stride, frequency stride
channels: 96
dilations: [1, 2, 4, 8]
lstm_size: 64
dropout: 0.1
