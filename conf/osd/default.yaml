defaults:
  - _self_
  - model: convnet
  - /frontend@frontend: null

frontend: null  # the recipe's; or another, as osd/frontend=mfcc; or changes to it, as osd.frontend.num_mel_bins=64

optim:
  name: muon  # or adamw
  lr: 5e-3
  weight_decay: 0.15
  warmup_share: 0.05  # of the steps
  clip_norm: 5.0
  optimizer: null  # in place of `name`, such as {_target_: torch.optim.SGD, momentum: 0.9}
  schedule: null  # a linear decay to zero; or the _target_ of an LRScheduler, and its arguments
  lr_shares: null  # of lr, by the start of a weight's name, such as {head: 10}; 0 freezes
criterion: null  # the built-in loss; or the _target_ of one, and its arguments
train:
  steps: 12000
  batch_size: 12
  chunk_seconds: 10.0
  evaluations: 10  # on dev, evenly spaced
  patience: 6  # evaluations without gain before stopping
  accumulation: ${accumulation}  # batches whose gradients are averaged for a step
  average_best: 3  # try the mean of this many of the best evaluated weights
window_seconds: 20.0  # at inference; null is chunk_seconds
most_dev_seconds: null  # to evaluate on during training, in whole recordings; stage 8 tunes on all
pretrained_from: null  # for osd/model=pretrained: a local folder or ONNX file, in place of the hub

loss:
  output: sigmoid  # one logit each for at least one, two and three voices
  balance: none
  pos_weight: 1.0  # of overlapped frames
augment:
  time_masks: 0
  time_mask_seconds: 0.1
  frequency_masks: 2
  frequency_mask_share: 0.12
  gain: 0.2  # a random level, in standard deviations of the features
  colour: 0.2  # a random smooth filter, likewise
waveform_augment: null  # simulation has done that; see conf/events/default.yaml for the keys
