# On the waveform, with a frame every 40 ms.
_target_: frametk.models.sincnet.SincNet
filters: 80
length: 251  # taps
sinc_stride: 8  # samples
channels: 128
dilations: [1, 2]
hidden_size: 256
embedding_size: 64
