"""Clauses and databases, and Alchemy's files of them."""
