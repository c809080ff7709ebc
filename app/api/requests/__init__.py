"""Reading what a request brings."""
