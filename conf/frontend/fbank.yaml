# Kaldi's log mel filter bank, then LFR stacking, then global CMVN.
kind: fbank
sample_rate: 16000  # audio is resampled as it is read
num_mel_bins: 80
num_ceps: 13  # for kind: mfcc
frame_length_seconds: 0.025
frame_shift_seconds: 0.01
window: hamming  # or hanning, povey, rectangular
dither: 1.0  # on the 16-bit scale
dither_seed: 0
lfr_m: 1  # frames in a stack
lfr_n: 1  # frames between stacks
