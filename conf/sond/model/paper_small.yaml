# @package _global_
# The published network at a width and schedule that a CPU can afford. So narrow a ResNet learns from so few
# steps only if the task is easier.
defaults: [paper, _self_]

speaker:
  model: {channels: 8, pooled_channels: 384, embedding_size: 64}
  speeds: [1.0]
  margin: 0.1
  acoustics: {reverb_probability: 0.4}
  optim: {lr: 5e-3}
  train: {steps: 1100, batch_size: 32, chunk_seconds: 0.8, evaluations: 4}
sond:
  model: {attention_size: 32, fsmn_size: 64, label_smoothing: 0.0, similarity_loss_weight: 0.0}
  detector_weight: 0.75  # overlap is mostly lost in 1.6 s of pooling, unless the encoder trains for long
  profile_merge_probability: 0.05
  spec_augment: {band_share: 0.1}
  optim:
    lr: 1e-3
    # With a few dozen voices to learn from, these parts memorise them, and then confuse new ones.
    lr_shares: {speaker_layers: 0, speaker_output: 0, attention: 0, scorer_norm: 0, scorer_head: 0}
  train: {steps: 1200, batch_size: 8, chunk_seconds: 8.0, evaluations: 4}
  unfrozen_steps: 40
