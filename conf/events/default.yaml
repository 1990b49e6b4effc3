defaults:
  - _self_
  - model: convnet
  - /frontend@frontend: null

frontend: null  # the recipe's; or another, as events/frontend=mfcc; or changes to it, as events.frontend.num_mel_bins=64

# ${fit:X} is X, unless the corpus calls for another value. A plain value is never fitted.
optim:
  name: muon  # or adamw
  lr: 4e-3
  weight_decay: 0.1
  warmup_share: 0.05  # of the steps
  clip_norm: 5.0
  optimizer: null  # in place of `name`, such as {_target_: torch.optim.SGD, momentum: 0.9}
  schedule: null  # a linear decay to zero; or the _target_ of an LRScheduler, and its arguments
  lr_shares: null  # of lr, by the start of a weight's name, such as {head: 10}; 0 freezes
criterion: null  # the built-in loss; or the _target_ of one, and its arguments
train:
  steps: ${fit:1500}
  batch_size: 16
  chunk_seconds: ${fit:5.0}
  evaluations: 15  # on dev, evenly spaced
  patience: 8  # evaluations without gain before stopping
  accumulation: ${accumulation}  # batches whose gradients are averaged for a step
  average_best: ${fit:null}  # try the mean of this many of the best evaluated weights
window_seconds: null  # at inference; null is chunk_seconds
most_dev_seconds: null  # to evaluate on during training, in whole recordings; stage 8 tunes on all

loss:
  output: auto  # a softmax, or a sigmoid for each class if classes overlap in train; or softmax, sigmoid
  balance: none  # or class_weights (inverse frequency), downsample_background
  pos_weight: 1.0  # of active frames, with sigmoids
augment:
  time_masks: 2
  time_mask_seconds: ${fit:0.08}
  frequency_masks: ${fit:2}
  frequency_mask_share: 0.12
  gain: 0.0  # a random level, in standard deviations of the features
  colour: 0.3  # a random smooth filter, likewise
waveform_augment:  # null trains on the stored features
  speeds:  # which change the pitch too
    low: ${fit:0.85}
    high: ${fit:1.18}
  gain_db: 10  # either way
  reverb_probability: null  # of an RIR; null is 0.3 with corpus.rir_dir or rir_url, and otherwise 0
  channel_probability: null  # of a random microphone
  noise_probability: ${fit:0.5}
  snr_db: {low: 5, high: 30}
  mix_probability: ${fit:0.3}  # of adding a second chunk, with its labels
