# VBx: a Bayesian HMM whose states are speakers. Stage 8 tunes Fb, the cost of a speaker.
_target_: vbx
fa: 0.3  # scales the log-likelihoods
loop_probability: 0.4  # of staying with a speaker from one segment to the next
long_seconds: 150.0  # with more solo speech than this, Fb grows in proportion
iterations: 30  # at most
# The start, from Ward's linkage:
seconds_per_first_cluster: 5.0
most_speakers: 25  # unless a bound asks for more
most_segments: 3000  # that are linked
