"""Prediction intervals and sets."""
