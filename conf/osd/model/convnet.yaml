# A frame every 40 ms.
_target_: frametk.models.convnet.ConvNet
stem: [[16, 2, 1], [32, 2, 2], [32, 1, 1], [64, 1, 2], [64, 1, 2]]  # channels, time stride, frequency stride
channels: 128
dilations: [1, 2, 4, 8]
lstm_size: 96
dropout: 0.1
