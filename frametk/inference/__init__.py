"""From audio to turns with trained models."""
