"""Configuration and freshness."""
