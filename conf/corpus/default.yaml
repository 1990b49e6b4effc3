dir: null  # an existing copy; with null, stage 0 fetches one
script: ???  # local/<script>.py, in the recipe or at the top level
options: {}  # arguments of the script's download()
extra_speech: []  # Kaldi directories of more single-speaker training speech
references: null  # for AMI and VoxConverse, a clone of the references; null looks in dir, or fetches them
noise_dir: null  # MUSAN, or a folder of noise without speech; coloured noise is always used too
noise_url: null  # an archive to fetch in its place
rir_dir: null  # RIRS_NOISES, or impulse responses in a folder for each room; synthetic rooms are used too
rir_url: null  # an archive to fetch in its place
dev_meetings: null  # a folder of audio and labels that replaces the corpus's dev recordings
test_meetings: []  # the same for test; each folder is a named test set
exclude: []  # recordings, utterances or speakers to leave out
encoding: null  # of the text files; null detects it
time_unit: seconds  # of label tables: seconds, milliseconds or samples
tier: null  # the tier of each TextGrid or .eaf that holds the labels, where they have several
channel: null  # of the corpus's audio, counted from 1; null is the mean of all
speaker_names: null  # global (a name is a person) or local (to a recording); null takes A or spk00 as local
allow_shared_speakers: null  # true lets a person be in two splits, which flatters the scores
allow_commands: null  # true runs the shell commands in a wav.scp
allow_model_labels: null  # true takes frametk's unedited output as labels, and the results say so
split_seed: 0  # for a corpus without splits
held_out_share: 0.0  # of the training recordings, kept for SOND alone
