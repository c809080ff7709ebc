"""Raking a table to known margins."""
