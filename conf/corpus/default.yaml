dir: null  # an existing copy; with null, stage 0 fetches one
script: ???  # local/<script>.py, in the recipe or at the top level
options: {}  # arguments of the script's download()
extra_speech: []  # Kaldi directories of more single-speaker training speech
noise_dir: null  # a folder of noise without speech; coloured noise is always used too
dev_meetings: null  # a folder of audio and labels that replaces the corpus's dev recordings
test_meetings: []  # the same for test; each folder is a named test set
exclude: []  # recordings, utterances or speakers to leave out
encoding: null  # of the text files; null detects it
time_unit: seconds  # of label tables: seconds, milliseconds or samples
split_seed: 0  # for a corpus without splits
