# @package _global_
# The published network at a width and schedule that a CPU can afford.
defaults: [paper, _self_]

speaker:
  model: {channels: 4, embedding_size: 64}
  train: {steps: 800, batch_size: 32, evaluations: 3}
sond:
  model: {attention_size: 16, fsmn_size: 64}
  optim: {lr: 5e-3}
  train: {steps: 400, batch_size: 8, chunk_seconds: 8.0, evaluations: 2}
  unfrozen_steps: 40
