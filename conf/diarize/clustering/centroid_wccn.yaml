# centroid, for a small embedder with diarize.first_pass.wccn=true.
_target_: centroid
# A short recording gets little WCCN, which leaves its segments further apart.
unsure_seconds: 18.0
shortness_power: 0.0
# Like voices on one line are no further apart than one voice on two microphones, so who follows whom must tell.
alternation_weight: 0.0
conversation_weight: 0.7
succession_weight: 0.8
