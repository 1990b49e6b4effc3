# @package _global_
# FunASR's evaluation of the model in start_from, untrained and untuned. Its result is SOND with given inputs.
osd:
  train: {steps: 0}
sond:
  train: {steps: 0}
  decoding: funasr
diarize:
  sond_passes: 1
  oracle_speech: true
  oracle_profiles: true
score:
  collar_seconds: 0.25
