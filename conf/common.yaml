# The settings that every recipe has.
defaults:
  - corpus: default
  - frontend: fbank
  - report: default
  - _self_

name: default  # the experiment, exp/<name>
seed: 0

# Nothing here makes a stage stale, and an experiment does not remember it.
runtime:
  jobs: null  # parallel jobs and threads, also --nj; null is every core
  device: auto  # a GPU when there is one; or cpu, cuda:1, ...
  precision: auto  # bfloat16 training where the hardware has it; or float32, bfloat16
  log_every: 25  # steps between TensorBoard points
  checkpoint_every: 250  # steps
  trust_code: false  # lets start_from and speaker.from import networks from outside frametk

cmvn_file: null  # Kaldi's CMVN statistics as text, in place of the training set's

start_from: null  # a packed model to fine-tune, whose networks replace those of the config
start_from_lr_share: 0.1  # of each optim.lr, when fine-tuning

labels:
  method: centre  # the interval that holds the frame's centre; or majority, of a window around it
  vote_seconds: 0.032  # that window

# How `frametk detect` turns probabilities into events. What is null is tuned on dev, for each label.
detect:
  priors: {}  # by label, such as +detect.priors.dog=2
  threshold: null
  smoothing_seconds: null
  min_duration_seconds: null
  merge_gap_seconds: null
  min_confidence: null
  target_recall: null  # the best precision at this frame recall on dev, in place of the best F1
  target_precision: null  # the best recall at this frame precision
