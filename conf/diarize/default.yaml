defaults:
  - _self_
  - clustering: centroid

sond_passes: 2  # each after the first takes its profiles from the one before
most_merge_gap_seconds: 1.0  # tuning may bridge a speaker's pauses up to this long, as many annotators do

# With any of these, the results get one more system, which is given that input. The packed model is the same.
oracle_speech: false  # speech regions from the reference
oracle_speaker_count: false
oracle_profiles: false  # from the reference's turns, in place of the first pass
speech_from: []  # another system's RTTM files or folders, for every dev and test recording
first_pass_from: []  # likewise; its speakers replace the clustering

# The rest is packed with the model. Keys that end in _above or _below are probabilities.
analysis:  # SOND trains on what this gives
  solo_speech_above: 0.5  # one person talks alone where speech is this likely,
  solo_overlap_below: 0.4  # and overlap this unlikely
  wccn: true  # within-class covariance normalisation, estimated from each recording
  wccn_neighbour_seconds: 0.4  # two adjacent stretches of this length are taken for one person
  wccn_half_trusted_seconds: 40.0  # with this much solo speech, the estimate counts as much as the identity
  wccn_fully_trusted_seconds: 200.0  # more adds no trust, so that thresholds tuned on minutes hold for hours
  local_speakers: false  # also use who the detector hears within each window; needs osd/model=pretrained
  # For an ONNX embedder with speaker.onnx_hop_seconds=null, which embeds each segment of speech once:
  segment_seconds: 1.5
  segment_speech_above: 0.4
  change_above: 0.3  # a segment also ends where the local speaker changes,
  change_reach_seconds: 0.1  # between this long before and this long after a frame
first_pass:
  segment_seconds: 1.0  # of solo speech, for the clusterer
  shortest_segment_seconds: 0.24
  wccn: false  # cluster after WCCN; see diarize/clustering=centroid_wccn
  faint_speech_above: 0.2  # what is clustered in a recording without such segments
  # Somebody who never talks alone is added where more voices sound at once than there are clusters:
  hidden_voice_above: 0.7
  hidden_speech_share: 0.04  # for at least this share of the speech,
  hidden_least_seconds: 1.0  # and this long
assignment:  # of frames to speakers, without SOND
  window_seconds: 0.7  # whose mean embedding is compared with the profiles
  ridge: null  # a number scores by a ridge regression on all profiles together; null by each cosine
  local_weight: 0.4  # of the local speakers' vote, beside those scores
  local_temperature: 0.05  # of the softmax that turns scores into votes
  local_exclusion: 3.0  # how strongly two local speakers who overlap are kept from being one person
