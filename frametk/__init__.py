"""Recipes for models that label audio frame by frame."""
