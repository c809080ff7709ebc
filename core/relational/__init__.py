"""Markov logic networks and their transfer between domains."""
