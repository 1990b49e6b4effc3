# With a frame shift of 10 ms, these strides give a frame every 40 ms.
_target_: convnet
# Channels, time stride, frequency stride:
stem: ${fit:[[16, 2, 1], [32, 2, 2], [64, 1, 2], [64, 1, 1], [128, 1, 2]]}
pool_frequency: ${fit:true}
channels: 128
dilations: ${fit:[1, 2, 4, 8]}
dropout: 0.2
