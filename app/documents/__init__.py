"""Data sets that are no tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Document:
    """An image or a Markov logic file, kept as the bytes that came."""

    kind: str
    media_type: str
    content: bytes
    rows: int
    """How many clauses, atoms or images it holds."""
