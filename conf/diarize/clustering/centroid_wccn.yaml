# centroid, for diarize.first_pass.wccn=true. A short recording gets little WCCN, which leaves its segments further apart.
_target_: centroid
unsure_seconds: 18.0
shortness_power: 0.0
