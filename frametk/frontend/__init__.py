"""From samples to normalised features."""
