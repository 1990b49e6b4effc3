"""The work of each recipe stage, one module a step."""
