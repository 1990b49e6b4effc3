defaults:
  - common
  - speaker: default
  - override speaker/model: sincnet
  - _self_

workflow: speaker

corpus:
  script: speakers
  options:
    sentences_per_voice: 10  # of the synthetic voices that stand in without corpus.dir

voices:
  trim_below_db: 32  # quieter than this under an utterance's loud frames is a pause
  longest_pause_seconds: 0.25  # shorter pauses stay in the speech
  held_out_share: 0.0

identification:
  dev_share: 0.1  # of each training speaker's utterances, in order: train, then dev, then test
  test_share: 0.2
  chunk_seconds: 0.2  # for the chunk error

verification:  # null trains on every speaker, and measures identification alone
  trials: null  # a trial list for test, whose speakers stay out of training; null makes trials as below
  window_seconds: 1.5
  windows_per_speaker: 40
  max_speakers: 100

speaker:
  speeds: [0.9, 1.0, 1.1]
  overlap_probability: 0.0
  acoustics:
    reverb_probability: 0.2
    noise_probability: 0.4
    snr_db: {low: 10, high: 35}
    suppression_probability: null
    telephone_probability: null  # 0.3, if the model will hear calls
    low_pass_probability: null
    level_dbfs: {low: -32, high: -23}  # around the level to which speech is brought at inference
  augment: {colour: 0.1}
