# @package _global_
# Schedules for about 100 hours of meetings on one GPU. They are a starting point, and have not been measured.
osd:
  train: {steps: 20000, batch_size: 32, evaluations: 20}
  most_dev_seconds: null
sond:
  train: {steps: 30000, batch_size: 32, evaluations: 20}
runtime:
  checkpoint_every: 1000
