# @package osd
# The reference model. Overlap is one logit, weighted by pos_weight; diarization also needs the other two.
model:
  _target_: bigru
  channels: 64
  kernels: [5]
  batch_norm: true
  dropout: 0.1
  gru_size: 64
  gru_layers: 2
optim: {name: adamw, lr: 1e-3, weight_decay: 0.0}
train: {steps: 1000, batch_size: 24, chunk_seconds: 5.0}
window_seconds: 5.0
loss: {pos_weight: 2.0}
