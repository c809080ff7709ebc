"""From a network and evidence to probabilities."""
