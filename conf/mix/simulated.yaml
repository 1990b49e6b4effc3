# @package _global_
# Also train on meetings mixed from the stretches where one person speaks, and from corpus.extra_speech.
voices:
  held_out_share: 0.0  # a pretrained embedder has heard none of them
simulate:
  train_meetings: 60
