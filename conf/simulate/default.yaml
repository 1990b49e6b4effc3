train_meetings: 1200
held_out_meetings: 400  # among the held-out voices, for SOND
dev_meetings: 40  # unless the corpus has fixed ones
test_meetings: 40
meeting_seconds: 60
min_speakers: 2
max_speakers: 8
turn_patterns: []  # RTTM files or folders of real meetings; without any, built-in statistics of AMI
lively_share: 0.6  # of training meetings, drawn with more overlap than real ones have
clatter_share: 0.6  # of training meetings, with knocks, rustles and other sounds that are not speech
next_door_share: 0.3  # of training meetings, with faint and muffled talk that gets no label
call_share: 0.25  # of meetings, in which two or three people each have their own room and line, mostly a telephone's
longest_silence_seconds: 0.3  # a longer one in a turn's speech is taken out of its label
longest_fade_seconds: 0.1  # at the ends of a turn
speeds: {low: 0.85, high: 1.15}  # of each training voice
speaker_gain_db: 4  # either way
turn_gain_db: 3
acoustics:
  reverb_probability: 0.55
  rt60_seconds: {low: 0.15, high: 0.8}
  direct_to_reverberant_db: {low: -5, high: 15}
  channel_probability: null  # of a random microphone for the whole meeting
  noise_probability: 0.9
  snr_db: {low: 8, high: 40}
  suppression_probability: 0.1  # of a phone's or a conferencing program's noise suppression
  telephone_probability: 0.1  # of the telephone band
  low_pass_probability: 0.5  # otherwise, of losing some treble, as to a resampler or a codec
  level_dbfs: {low: -42, high: -20}
