"""Meetings mixed from single-speaker speech."""
