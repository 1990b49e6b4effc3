# SOND's published encoder: on fbank, with a frame every 80 ms. At this width it needs a GPU.
_target_: resnet
blocks: [3, 4, 6, 3]
channels: 32  # of the first group of blocks; the last has eight times as many
pooled_frames: 20  # 1.6 s
embedding_size: 256
