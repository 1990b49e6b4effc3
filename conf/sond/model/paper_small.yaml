# @package _global_
# The published network at a width and schedule that a CPU can afford. So narrow a ResNet learns from so few
# steps only if the task is easier.
defaults: [paper, _self_]

speaker:
  model: {channels: 8, pooled_channels: 128, embedding_size: 64}
  speeds: [1.0]
  margin: 0.1
  acoustics: {reverb_probability: 0.4}
  optim: {lr: 8e-3}
  train: {steps: 2000, batch_size: 32, chunk_seconds: 0.8, evaluations: 4}
sond:
  model: {attention_size: 32, fsmn_size: 64}
  optim: {lr: 5e-3}
  train: {steps: 1200, batch_size: 8, chunk_seconds: 8.0, evaluations: 4}
  unfrozen_steps: 40
