# 13 cepstra with their deltas and double deltas.
defaults: [fbank, _self_]
kind: mfcc
num_mel_bins: ${fit:40}
