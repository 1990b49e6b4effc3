# @package _global_
# What `paper_small` was in version 0.1, for the experiments made with it.
defaults: [paper_v1, _self_]

speaker:
  model: {channels: 8, embedding_size: 64}
  speeds: [1.0]
  margin: 0.1
  acoustics: {reverb_probability: 0.4}
  optim: {lr: 8e-3}
  train: {steps: 1100, batch_size: 32, chunk_seconds: 1.0, evaluations: 4}
sond:
  model: {attention_size: 32, fsmn_size: 64}
  optim: {lr: 5e-3}
  train: {steps: 1200, batch_size: 8, chunk_seconds: 8.0, evaluations: 4}
  unfrozen_steps: 40
