# @package _global_
# Stage 1 fetches MUSAN and RIRS_NOISES, unless corpus.noise_dir and corpus.rir_dir name copies.
# They go into the overlap detector's training chunks, and into any simulated meetings.
corpus:
  noise_url: https://www.openslr.org/resources/17/musan.tar.gz
  rir_url: https://www.openslr.org/resources/28/rirs_noises.zip
