"""Trainers that minimise source and target losses together."""
