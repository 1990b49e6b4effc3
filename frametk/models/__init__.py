"""What all networks share: base classes, layers and the window runner."""
