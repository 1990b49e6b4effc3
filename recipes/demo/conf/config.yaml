defaults:
  - diarization
  - override speaker/model: sincnet
  - override osd/model: small
  - override sond/model: small
  - _self_

corpus:
  script: demo
  options:
    sentences_per_voice: 8

voices:
  held_out_share: 0.25
  least_voicing: 0.0  # synthetic voices neither breathe nor have a background
  keep_pauses: false

simulate:
  train_meetings: 160
  held_out_meetings: 60
  dev_meetings: 16
  test_meetings: 16
  meeting_seconds: 40
  max_speakers: 4
  call_share: null
  next_door_share: null
  longest_silence_seconds: null
  longest_fade_seconds: null
  acoustics: &mild
    reverb_probability: 0.3
    rt60_seconds: {low: 0.15, high: 0.5}
    direct_to_reverberant_db: {low: 3, high: 15}
    snr_db: {low: 15, high: 35}
    suppression_probability: null
    telephone_probability: null
    level_dbfs: {low: -40, high: -20}

speaker:
  speeds: [0.9, 1.0, 1.1]
  acoustics: *mild
  optim: {lr: 8e-3}
  train: {steps: 250, batch_size: 32, chunk_seconds: 1.0, evaluations: 3}

osd:
  train: {steps: 450, batch_size: 12, evaluations: 3}

sond:
  optim: {lr: 8e-3}
  train: {steps: 200, batch_size: 8, chunk_seconds: 12.0, evaluations: 3}
