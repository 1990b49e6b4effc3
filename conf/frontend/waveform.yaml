# The samples as they are, for a network of your own that takes them. frametk's own get them unasked.
_target_: waveform
sample_rate: 16000
