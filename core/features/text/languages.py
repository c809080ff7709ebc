"""Whether texts are in another language than English, or than each other."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from string import punctuation

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import subsample
from steelyard.core.features.encoders.text import words
from steelyard.core.features.text.sentence_encoder import MAX_CHARACTERS

CHECKED_TEXTS = 300
FOREIGN_SHARE, FOREIGN_BY_CHANCE = 0.08, 4
"""A table with more foreign texts than both is not English. Terse English has up to 2% that look so."""
_MARKS = punctuation + "¡¿«»„“”…"


def some_texts(column: pa.ChunkedArray) -> list[str]:
    rows = subsample(np.flatnonzero(column.is_valid()), CHECKED_TEXTS, np.random.default_rng(0))
    return [text[:MAX_CHARACTERS] for text in column.take(rows).to_pylist()]


def are_foreign(texts: Sequence[str], pieces: Callable[[str], int]) -> bool:
    """`pieces` counts the tokens into which an English tokenizer cuts a word."""
    found = sum(_is_foreign(text, pieces) for text in texts)
    return found > max(FOREIGN_SHARE * len(texts), min(FOREIGN_BY_CHANCE, len(texts) / 2))


def _is_foreign(text: str, pieces: Callable[[str], int]) -> bool:
    """Many of its words are not in the vocabulary, and hardly any are English function words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    plain = _plain_words(text)
    if 2 * sum(_is_other_script(word) for word in plain) > len(plain):
        return True
    if len(plain) < 3 or min(map(len, plain)) > 4:  # a name or a list of terms, and no sentence
        return False
    strange = sum(not word.isascii() or pieces(word) > 1 for word in plain)
    # Shorter ones, such as "a", "no" and "in", are words of many languages.
    english = sum(len(word) > 2 and word in ENGLISH_STOP_WORDS for word in plain)
    return strange >= max(2, len(plain) / 4) and strange > 4 * english


def _is_other_script(word: str) -> bool:
    return word[:1].isalpha() and "LATIN" not in unicodedata.name(word[0], "")


def _plain_words(text: str) -> list[str]:
    """Without names, codes, addresses and emoji, which are strange in any language."""
    parts = [part.strip(_MARKS) for part in text.split()]
    # Other scripts have vowel signs, and punctuation with no space after it.
    found = [part for part in parts if len(part) > 1 and (part.isalpha() or _is_other_script(part))]
    if text.isupper():
        return [word.lower() for word in found] if len(found) > 4 else []
    small = [word for word in found[1:] if word == word.lower()]
    first = [word.lower() for word in found[:1] if small or word == word.lower()]
    return first + small


def share_words(source: Sequence[str], target: Sequence[str]) -> bool:
    """False if a fifth of the target's texts have far fewer of the source's words than its own texts do."""
    own, other = ([set(found) for text in set(side) if (found := words(text))] for side in (source, target))
    if not (own and other):
        return True
    texts_with = Counter(word for text in own for word in text)
    usual = np.mean([sum(texts_with[word] > 1 for word in text) / len(text) for text in own])
    shared = [sum(word in texts_with for word in text) / len(text) for text in other]
    return bool(np.quantile(shared, 0.2) >= usual / 3)
