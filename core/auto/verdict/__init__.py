"""What the source was worth, and how far the scores hold."""
