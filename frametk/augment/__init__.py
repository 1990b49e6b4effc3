"""Data augmentation, on waveforms and on features."""
