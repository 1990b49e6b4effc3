# @package _global_
# No labelled meetings: train, dev and test are all simulated, from single-speaker speech in corpus.dir.
corpus:
  script: speakers
  options:
    sentences_per_voice: 8  # of the synthetic voices that stand in without corpus.dir
simulate:
  train_meetings: 200
osd:
  waveform_augment: null  # simulation has done that
