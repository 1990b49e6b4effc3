"""Lists, checks, simulation, labels and arrays on disk."""
