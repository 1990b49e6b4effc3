# @package speaker
# A baseline: SincNet's later layers on fbank.
defaults: [sincnet, _self_]
model: {first_layer: frontend}
