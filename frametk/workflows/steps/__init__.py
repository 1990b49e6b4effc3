"""The work of the stages, a module a step."""
