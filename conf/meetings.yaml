# The settings of a recipe for real meetings, which have too few voices to train an embedder.
defaults:
  - diarization
  - _self_
  - mix: none
  - augment: none
  - size: small
  - override speaker: pretrained
  - override osd/model: pretrained

corpus:
  held_out_share: 0.25

osd:
  waveform_augment:
    speeds: {low: 1.0, high: 1.0}
    gain_db: 6
    noise_probability: 0.3
    snr_db: {low: 10, high: 35}
    mix_probability: 0.0
