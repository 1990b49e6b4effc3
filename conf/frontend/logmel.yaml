# 40 mel bands in decibels.
defaults: [fbank, _self_]
kind: logmel
num_mel_bins: ${fit:40}
