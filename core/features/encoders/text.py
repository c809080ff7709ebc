"""Free text as tf-idf: logarithmic counts, no stop words, and rows of unit length.

scikit-learn's vectoriser fits as fast, but takes 1.6 times as long to encode in bulk and 6 times for one row.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, subsample
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.encoders.terms import unit_rows
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.words import EMOJI

MAX_WORDS = 50_000
FITTED_TEXTS = 50_000
"""The vocabulary is learnt from at most this many texts of each table."""

NEGATIONS = {"no", "not", "nor", "never", "nothing", "cannot", "without", "against"}


class _Separators(dict[int, str]):
    """A table for `str.translate` that spaces out words, which is several times as fast as a pattern."""

    def __init__(self, with_emoji: bool) -> None:
        self._with_emoji = with_emoji

    def __missing__(self, point: int) -> str:
        character = chr(point)
        if self._with_emoji and EMOJI.match(character):
            character = f" {character} "
        elif (self._with_emoji and character in _EMOJI_STYLES) or unicodedata.category(character)[
            0
        ] not in "LNM":
            character = " "
        elif 0x3040 <= point <= 0x9FFF:
            # Chinese and Japanese are written without spaces, so each of their signs counts as a word.
            character = f" {character} "
        self[point] = character
        return character


_SEPARATORS = {with_emoji: _Separators(with_emoji) for with_emoji in (False, True)}
_EMOJI_STYLES = "\ufe0e\ufe0f\u20e3"
_FACES = re.compile(r"[:;](?<![^\s.!?a-z][:;])-?([()])(?![\w()]*\w)")
_FACE_EMOJI = {")": "\U0001f642", "(": "\U0001f641"}


# Thai, Lao, Tibetan, Burmese, Khmer and their kin, whose words have several letters and no spaces between.
_UNSPACED = re.compile(
    "([\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]{2,})"
)
PIECES = 2, 3, 4
"""In those scripts, every run of this many letters counts as a word."""


def words(text: str | None, in_pieces: bool = True, with_emoji: bool = True) -> list[str]:
    if not text:
        return []
    text = text.casefold()
    if with_emoji and (")" in text or "(" in text):
        text = _FACES.sub(lambda face: _FACE_EMOJI[face[1]], text)
    spaced = text.translate(_SEPARATORS[with_emoji])
    if not in_pieces or spaced.isascii():
        return spaced.split()
    parts = _UNSPACED.split(spaced)
    pieces = [
        run[at : at + size] for run in parts[1::2] for size in PIECES for at in range(len(run) - size + 1)
    ]
    return " ".join(parts[::2]).split() + pieces


@storable("encoded_text")
@dataclass(frozen=True)
class Text(ColumnEncoder):
    name: str
    vocabulary: list[str]
    idf: Floats
    in_pieces: bool = False
    """False in the models of the first release, whose vocabularies have whole runs of such letters."""
    with_emoji: bool = False
    """False in the models of the first two releases, which took emoji for spaces."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        names = [field.name for field in fields if field.is_prose]
        return [cls._of_column(name, [table.data[name] for table in tables]) for name in names]

    @classmethod
    def _of_column(cls, name: str, columns: Sequence[pa.ChunkedArray]) -> Self:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        rng = np.random.default_rng(0)
        texts_with: Counter[str] = Counter()
        texts = 0
        for column in columns:
            for text in column.take(subsample(np.arange(len(column)), FITTED_TEXTS, rng)).to_pylist():
                texts_with.update(set(words(text)))
                texts += 1
        stop_words = ENGLISH_STOP_WORDS - NEGATIONS
        floor = 2 if texts < 2000 else 3  # A word of one text would give that text away.
        ranked = sorted(
            (-count, word)
            for word, count in texts_with.items()
            if count >= floor and word not in stop_words and (len(word) > 1 or not word.isascii())
        )
        vocabulary = sorted(word for _, word in ranked[:MAX_WORDS])
        counts = np.array([texts_with[word] for word in vocabulary])
        return cls(name, vocabulary, np.log((1 + texts) / (1 + counts)) + 1, in_pieces=True, with_emoji=True)

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        return [self.name], np.zeros(self.width, np.intp), np.full(self.width, Kind.TERM)

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        texts = cells.values(self.name)
        found: list[int] = []
        ends = [0]
        for text in texts:
            found.extend(map(self._index.get, words(text, self.in_pieces, self.with_emoji), repeat(-1)))
            ends.append(len(found))
        columns = np.array(found, np.int64)
        places = np.repeat(np.arange(len(texts)) * self.width, np.diff(ends)) + columns
        places, counts = np.unique(places[columns >= 0], return_counts=True)
        indptr = np.searchsorted(places, np.arange(len(texts) + 1) * self.width).astype(np.int32)
        indices = (places % max(self.width, 1)).astype(np.int32)
        values = unit_rows((1 + np.log(counts)) * self.idf[indices], indptr)
        return sparse.csr_array((values.astype(np.float32), indices, indptr), shape=(len(texts), self.width))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.vocabulary)}
