"""Sentence embeddings: the encoder, its files, and what a job can afford."""
