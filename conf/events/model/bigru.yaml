# @package events
# The reference model, with the optimiser and the class weights that usually go with it.
model:
  _target_: bigru
  channels: 128
  kernels: [5, 3]
  batch_norm: false
  dropout: 0.0
  gru_size: 128
  gru_layers: 1
optim: {name: adamw, lr: 1e-3, weight_decay: 0.0}
train: {steps: 1000}
loss: {balance: class_weights}
