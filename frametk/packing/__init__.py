"""Packed models: folders that run without their recipe."""
