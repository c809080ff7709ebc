"""The default trainer. It fits the source, adapts that to the target, and gives a verdict."""
