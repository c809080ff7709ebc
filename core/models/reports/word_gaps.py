"""The words that tell a text column's source from its target."""

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.encoders.text import Text
from steelyard.core.features.layout import Kind
from steelyard.core.models.reports import WordGap, WordGaps

SHOWN_WORDS = 10
CLEARLY = 4.0
"""Standard errors. Among thousands of words, many would pass a smaller gap by chance."""


def word_gaps(data: Encoded) -> list[WordGaps]:
    layout, found = data.encoder.layout, []
    for text in (block for block in data.encoder.blocks if isinstance(block, Text) and block.width):
        own = layout.columns[text.name]
        terms = own[layout.kinds[own] == Kind.TERM]
        sides = data.source.features.X, data.target.features.X
        source, target = (_shares(X)[terms] for X in sides)
        n, m = (X.shape[0] for X in sides)
        both = (n * source + m * target) / (n + m)
        clear = np.abs(source - target) > CLEARLY * np.sqrt(both * (1 - both) * (1 / n + 1 / m))
        # Enough texts that a word's share is not one text's doing.
        clear &= np.maximum(n * source, m * target) >= CLEARLY
        gap = np.where(clear, source - target, 0)
        more_in_source, more_in_target = (_largest(sign * gap, text, source, target) for sign in (1, -1))
        found.append(WordGaps(name=text.name, more_in_source=more_in_source, more_in_target=more_in_target))
    return found


def _shares(X: Matrix) -> Floats:
    """Of the rows that have each column."""
    shares: Floats = np.bincount(X.indices, minlength=X.shape[1]) / X.shape[0]
    return shares


def _largest(gap: Floats, text: Text, source: Floats, target: Floats) -> list[WordGap]:
    return [
        WordGap(word=text.vocabulary[at], source=round(source[at], 5), target=round(target[at], 5))
        for at in np.argsort(-gap, kind="stable")[:SHOWN_WORDS]
        if gap[at] > 0
    ]
