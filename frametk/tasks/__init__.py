"""What each model learns: its batches, loss and dev metrics."""
