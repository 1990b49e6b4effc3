defaults:
  - _self_
  - model: compact

optim:
  name: muon  # or adamw
  lr: 4e-3
  weight_decay: 0.05
  warmup_share: 0.05  # of the steps
  clip_norm: 5.0
  optimizer: null  # in place of `name`, such as {_target_: torch.optim.SGD, momentum: 0.9}
  schedule: null  # a linear decay to zero; or the _target_ of an LRScheduler, and its arguments
  lr_shares: null  # of lr, by the start of a weight's name, such as {head: 10}; 0 freezes
criterion: null  # the built-in loss; or the _target_ of one, and its arguments
train:
  steps: 1200
  batch_size: 12
  chunk_seconds: 16.0  # also the window at inference
  evaluations: 8  # on dev, evenly spaced
  patience: 8  # evaluations without gain before stopping
  accumulation: ${accumulation}  # batches whose gradients are averaged for a step
  average_best: 4  # try the mean of this many of the best evaluated weights
unfrozen_steps: 0  # for a network with its own speech encoder: further steps that train this too
unfrozen_lr_share: 0.1  # of optim.lr
decoding: average  # of the windows' probabilities; or funasr, for the published network: votes and a median
detector_weight: 0.0  # in the average: of the overlap detector's count of voices, against SOND's own

# Augmentation, in training only. Each is off at 0, false or null.
absent_speakers: 2  # at most, of profiles from other meetings in a chunk's slots
shuffle_speakers: true  # without it, slots go by who says most
profile_noise: 0.3  # at most, as a share of a profile's length
profile_blend_probability: 0.4  # that a chunk's profiles each take up to 0.2 of another
profile_split_probability: 0.05  # that one speaker gets a second profile, which must stay silent
profile_merge_probability: 0.05  # that two speakers share one profile and one label
spec_augment:
  time_masks: 1
  time_mask_seconds: 0.2
  band_share: 0.1  # at most, of the features' bands or the embeddings' dimensions
