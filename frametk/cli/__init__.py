"""The frametk command."""
