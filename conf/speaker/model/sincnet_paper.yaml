# @package speaker
# The network of Ravanelli and Bengio (2018), with its 10 ms between chunks. It needs a GPU.
defaults: [sincnet_compact, _self_]
model:
  dense_sizes: [2048, 2048, 2048]
  layer_norm: true
  hop_seconds: 0.01
train: {steps: 100000}
