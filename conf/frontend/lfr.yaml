# fbank in stacks of five frames, one every 20 ms.
defaults: [fbank, _self_]
lfr_m: 5
lfr_n: 2
