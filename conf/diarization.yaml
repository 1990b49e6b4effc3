# The settings of a recipe that trains a speaker embedder, an overlap detector and SOND.
defaults:
  - common
  - simulate: default
  - speaker: default
  - osd: default
  - sond: default
  - diarize: default
  - _self_

workflow: diarization

voices:
  trim_below_db: 32  # quieter than this under an utterance's loud frames is a pause
  longest_pause_seconds: 0.25  # shorter pauses stay in the speech
  shortest_seconds: 0.0  # a training speaker with less audio is left out
  least_voicing: 0.5  # a short sound with less autocorrelation at a voice's pitch is a breath or a click; 0 keeps all
  keep_pauses: true  # and lay them around the voice's turns in simulated meetings
  held_out_share: 0.12  # of the training speakers, kept for SOND alone

power_set:
  max_speakers: 16  # slots in a window; a recording may have more speakers
  max_overlap: 4  # voices at once

score:
  collar_seconds: 0.0  # on each side of every reference boundary
  skip_overlap: false
