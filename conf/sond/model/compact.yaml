_target_: compact_sond
channels: 48
dilations: [1, 2, 4, 8, 16, 32, 1]
cosine_frames: [1, 5, 13, 37]  # the stretches whose embeddings are compared with each profile
gated_frames: 25  # the stretch of which only overlap counts; of twice as many, only solo speech
