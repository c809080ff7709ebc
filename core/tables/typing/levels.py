"""The distinct values of a category or label, matched however another file spells them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Ints
from steelyard.core.storable import storable

UNSEEN, GAP = -1, -2
"""The codes that are no level."""

NUMBER = r"[+-]?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][+-][0-9]{1,3})?"
_NUMBER = re.compile(NUMBER)
_SYNONYMS = {"yes": "true", "no": "false"}


def fold(value: str) -> str:
    """What remains of a value without its letter case, its spacing and the way its number is written."""
    text = " ".join(value.split()).casefold()
    if _NUMBER.fullmatch(text):
        return str((Decimal(text) + 0).normalize())
    return _SYNONYMS.get(text, text)


def count_values(column: pa.ChunkedArray) -> dict[str, int]:
    """How often each value occurs, commonest first."""
    counted = pc.value_counts(column.drop_null())
    pairs = zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))


@storable("levels")
@dataclass(frozen=True)
class Levels:
    names: list[str]

    @classmethod
    def fit(cls, files: Iterable[Iterable[str]]) -> Self:
        """One level for each value, spelled as it first comes.

        Codes that one file uses side by side, such as a and A or 1.1 and 1.10, stay apart.
        """
        names: dict[str, None] = {}
        taken: set[str] = set()
        for values in files:
            keys = {value: fold(value) for value in values}
            spellings = Counter(keys.values())
            for value, key in keys.items():
                if key not in taken or (spellings[key] > 1 and _is_code(value, key)):
                    names[value] = None
                    taken.add(key)
        return cls(list(names))

    def code(self, value: str | None) -> int:
        if value is None:
            return GAP
        code = self._exact.get(value)
        return self._folded.get(fold(value), UNSEEN) if code is None else code

    def codes(self, column: pa.ChunkedArray) -> Ints:
        encoded = pc.dictionary_encode(column, "encode").combine_chunks()
        codes = np.array([self.code(value) for value in encoded.dictionary.to_pylist()], np.int32)
        found: Ints = codes.take(encoded.indices.to_numpy())
        return found

    def respelled(self, values: Sequence[str]) -> dict[str, str]:
        """Those of the values that count as a level spelled otherwise."""
        codes = {value: self.code(value) for value in values if value not in self._exact}
        return {value: self.names[code] for value, code in codes.items() if code >= 0}

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): code for name, code in reversed(self._exact.items())}


def _is_code(value: str, key: str) -> bool:
    return (len(value) <= 2 and key != "false") or bool(_NUMBER.fullmatch(value))
