"""Scoring models on target rows and choosing among them."""
