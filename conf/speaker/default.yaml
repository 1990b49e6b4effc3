defaults:
  - _self_
  - model: convnet
  - /frontend@frontend: null

frontend: null  # the recipe's; or another, as speaker/frontend=mfcc; or changes to it, as speaker.frontend.num_mel_bins=64

# With either of these, stage 5 trains nothing.
from: null  # a packed model, or an ONNX embedder in WeSpeaker's format
hub: null  # owner/repository/file of such an embedder on the Hugging Face hub
onnx_hop_seconds: 0.5  # between its windows of 1.5 s; null embeds each segment of speech once, which is faster

optim:
  name: muon  # or adamw
  lr: 5e-3
  weight_decay: 0.1
  warmup_share: 0.05  # of the steps
  clip_norm: 5.0
  optimizer: null  # in place of `name`, such as {_target_: torch.optim.SGD, momentum: 0.9}
  schedule: null  # a linear decay to zero; or the _target_ of an LRScheduler, and its arguments
  lr_shares: null  # of lr, by the start of a weight's name, such as {head: 10}; 0 freezes
criterion: null  # the built-in loss; or the _target_ of one, and its arguments
train:
  steps: 4500
  batch_size: 64
  chunk_seconds: 1.28
  evaluations: 10  # on dev, evenly spaced
  patience: 6  # evaluations without gain before stopping
  accumulation: ${accumulation}  # batches whose gradients are averaged for a step
  average_best: null  # try the mean of this many of the best evaluated weights

speeds: [0.8, 0.9, 1.0, 1.1, 1.2]  # each makes a new speaker
margin: 0.2  # of AAM-softmax, in radians
scale: 30
overlap_probability: 0.2  # of a second voice in an excerpt
acoustics:
  reverb_probability: 0.6
  rt60_seconds: {low: 0.15, high: 0.8}
  direct_to_reverberant_db: {low: -5, high: 15}
  channel_probability: null  # of a random microphone
  noise_probability: 0.7
  snr_db: {low: 8, high: 36}
  suppression_probability: 0.1  # of a phone's or a conferencing program's noise suppression
  telephone_probability: 0.3  # of the telephone band
  low_pass_probability: 0.4  # otherwise, of losing some treble, as to a resampler or a codec
  level_dbfs: {low: -40, high: -22}
augment:  # for networks that take features
  time_masks: 1
  time_mask_seconds: 0.1
  frequency_masks: 1
  frequency_mask_share: 0.1
  gain: 0.0  # a random level, in standard deviations of the features
  colour: 0.15  # a random smooth filter, likewise
