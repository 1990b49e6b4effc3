defaults:
  - _self_
  - model: compact

optim:
  name: muon  # or adamw
  lr: 4e-3
  weight_decay: 0.05
  warmup_share: 0.05  # of the steps; the rate then falls linearly to zero
  clip_norm: 5.0
train:
  steps: 600
  batch_size: 12
  chunk_seconds: 16.0  # also the window at inference
  evaluations: 6  # on dev, evenly spaced
  patience: 6  # evaluations without gain before stopping

absent_speakers: 2  # at most, of profiles from other meetings in a chunk's slots
profile_noise: 0.3  # at most, as a share of a profile's length
