# @package _global_
# Coloured noise and synthetic rooms, with whatever corpus.noise_dir and corpus.rir_dir name.
