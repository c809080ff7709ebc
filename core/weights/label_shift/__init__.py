"""One weight for each class."""
