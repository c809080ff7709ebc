"""Trainers that reweigh rows round by round."""
