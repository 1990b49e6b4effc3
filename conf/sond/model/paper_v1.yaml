# @package _global_
# What `paper` was in version 0.1, for the experiments made with it. It only resembles the published network.
defaults:
  - override /speaker/model: resnet34

sond:
  model:
    _target_: paper_sond
    encoder: ${speaker.model}
    max_speakers: ${power_set.max_speakers}
    max_overlap: ${power_set.max_overlap}
    attention_size: 512
    attention_blocks: 4
    attention_heads: 4
    fsmn_size: 512
    fsmn_layers: 6
    fsmn_taps: 31
    scorer_loss_weight: 0.1  # of each scorer's binary cross-entropy
    similarity_loss_weight: 0.1  # of the penalty on similar profiles
  profile_merge_probability: 0.2
  spec_augment: {band_share: 0.25}
  optim: {lr: 1e-3}
  train: {steps: 20000, batch_size: 32, evaluations: 20}
  unfrozen_steps: 10000
