# Agglomerative clustering (AHC) of centroids. docs/diarization.md lists its arguments; set one as in
# +diarize.clustering.block_seconds=300.
_target_: centroid
