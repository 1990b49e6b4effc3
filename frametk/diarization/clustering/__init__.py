"""Clusterers, a file each."""
