# @package speaker
# A baseline: SincNet with a first convolution that learns every tap.
defaults: [sincnet, _self_]
model: {first_layer: free}
