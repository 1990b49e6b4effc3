# @package _global_
# SOND as FunASR publishes it. Stage 5 trains its x-vector model, unless start_from has one. It needs a GPU.
defaults:
  - override /speaker/model: resnet34

speaker:
  model: {_target_: xvector, pooled_channels: 256}
  frontend: {window: povey, dither: 0.0, snip_edges: false}
sond:
  model:
    _target_: funasr_sond
    encoder: ${speaker.model}
    max_speakers: ${power_set.max_speakers}
    max_overlap: ${power_set.max_overlap}
    attention_size: 512
    attention_blocks: 4
    attention_heads: 4
    fsmn_size: 512
    fsmn_layers: 6
    fsmn_taps: 31
    label_smoothing: 0.1
    scorer_loss_weight: 0.0  # of each scorer's binary cross-entropy
    similarity_loss_weight: 1.0  # of the penalty on similar profiles
  profile_merge_probability: 0.2
  spec_augment: {band_share: 0.25}
  optim: {lr: 1e-3}
  train: {steps: 20000, batch_size: 32, evaluations: 20}
  unfrozen_steps: 10000
