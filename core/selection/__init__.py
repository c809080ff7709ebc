"""Scoring models on target rows and choosing among them."""

from steelyard.core.selection.auto import AutoTransfer as AutoTransfer
