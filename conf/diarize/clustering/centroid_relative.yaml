# centroid, with a threshold in proportion to how much a voice varies within the recording.
_target_: centroid
usual_neighbour_distance: 0.6  # that of the default embedder, with diarize.first_pass.wccn=true
