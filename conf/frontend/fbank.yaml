# Kaldi's log mel filter bank, then LFR stacking, then global CMVN.
# ${fit:X} is X, unless the events recipe fits the key to its corpus. A plain value is never fitted.
kind: fbank
sample_rate: ${fit:16000}  # audio is resampled as it is read
num_mel_bins: ${fit:80}
low_hertz: ${fit:20.0}  # where the bins start; they end at half the rate
num_ceps: 13  # for kind: mfcc
frame_length_seconds: ${fit:0.025}
frame_shift_seconds: ${fit:0.01}
window: hamming  # or hanning, povey, rectangular
dither: 1.0  # on the 16-bit scale
dither_seed: 0
lfr_m: 1  # frames in a stack
lfr_n: 1  # frames between stacks
