# @package _global_
# A baseline: SincNet's later layers on MFCCs.
defaults: [fbank, _self_]
frontend: {kind: mfcc, num_mel_bins: 40}
