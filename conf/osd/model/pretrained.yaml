# @package osd
# pyannote's segmentation-3.0. With osd.train.steps=0 it is used as it is.
model:
  _target_: segmentation
  repository: onnx-community/pyannote-segmentation-3.0  # on the Hugging Face hub
optim: {name: adamw, lr: 1e-4, weight_decay: 0.0}
train: {steps: 200, batch_size: 8, chunk_seconds: 10.0, evaluations: 5}
window_seconds: 10.0  # as it was trained
most_dev_seconds: 7200  # evaluating on all of AMI's dev would take nine tenths of so short a training
