# Spectral clustering, with the count from the largest eigengap. Stage 8 tunes how many neighbours a segment keeps.
_target_: spectral
least_neighbours: 6  # itself included
most_speakers: 20  # unless a bound is given
most_segments: 1500  # a sample of this size is clustered, and each other segment joins the nearest cluster
