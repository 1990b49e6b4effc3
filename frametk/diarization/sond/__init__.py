"""SOND: speaker overlap-aware neural diarization (Du et al., 2022)."""
