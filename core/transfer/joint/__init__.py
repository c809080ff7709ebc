"""Trainers that minimise the source's and the target's losses together."""
