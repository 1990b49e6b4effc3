# A ResNet34 on fbank, with a frame every 80 ms. At this width it needs a GPU.
# sond/model=paper keeps these sizes, and makes it FunASR's x-vector network.
_target_: resnet
blocks: [3, 4, 6, 3]
channels: 32  # of the first group of blocks; the last has eight times as many
pooled_frames: 20  # 1.6 s
embedding_size: 256
