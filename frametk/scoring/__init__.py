"""Error rates and F1 scores."""
