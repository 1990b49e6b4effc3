# The settings of a recipe that trains the overlap detector alone.
defaults:
  - common
  - simulate: default
  - osd: default
  - _self_
  - mix: none
  - augment: none
  - override osd/model: pretrained

workflow: overlap

corpus:
  script: meetings

voices:
  trim_below_db: 32  # quieter than this under an utterance's loud frames is a pause
  longest_pause_seconds: 0.25  # shorter pauses stay in the speech
  shortest_seconds: 0.0  # a training speaker with less audio is left out
  least_voicing: 0.5  # a short sound with less autocorrelation at a voice's pitch is a breath or a click; 0 keeps all
  keep_pauses: true  # and lay them around the voice's turns in simulated meetings
  held_out_share: 0.0

osd:
  waveform_augment:
    speeds: {low: 1.0, high: 1.0}
    gain_db: 6
    noise_probability: 0.3
    snr_db: {low: 10, high: 35}
    mix_probability: 0.0
