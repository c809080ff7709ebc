"""Trainers: a model for the target from source and target rows."""
