# Agglomerative hierarchical clustering on cosine distances. Stage 8 tunes where the tree is cut.
_target_: ahc
method: average  # the linkage: average, complete or weighted
unit_distance: null  # the cosine distance that the threshold multiplies; null is the mean from one segment to the next
least_speaker_seconds: 6.0  # a smaller cluster is shared out among the others
most_segments: 3000  # a sample of this size is clustered, and each other segment joins the nearest cluster
