"""One column of two data sets, compared in spite of what a spreadsheet does to a file."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.align.reconcile import reconcile
from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import NUMERIC

_LOST = {
    r"[\x{300}-\x{36f}]|^'": "",
    r"\s+": " ",
    r"^\+?0*(\d+(?:\.\d+)?)$": r"\1",
    r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$": r"\1\2",
}
MOST_DECIMALS, KEPT_SHARE = 6, 1e-6
"""A fraction with more decimals was not rounded for show, but may have lost its last digits."""


def plain_words(words: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without letter case, accents, spacing, and a number's idle zeros."""
    distinct = pc.unique(words)
    plain = pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(distinct), "NFKD"))
    for pattern, replacement in _LOST.items():
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return pc.take(plain, pc.index_in(words, distinct))


@dataclass(frozen=True)
class CellPair:
    """Numbers, or codes of words, with NaN for gaps."""

    earlier: Floats
    later: Floats
    may_be_rounded: bool = False

    @classmethod
    def of(cls, earlier: Part, later: Part, name: str) -> Self:
        tables = {"earlier": earlier.column(name), "later": later.column(name)}
        with suppress(InputError):
            if (field := reconcile(name, tables)[0]).type in NUMERIC:
                columns = [field.cells(table) for table in tables.values()]
                ours, theirs = map(as_floats, columns)
                if field.type == "datetime":
                    # A spreadsheet shows a time to the minute or the day, and saves what it shows.
                    unit = next((unit for unit in (86_400, 60, 1) if not np.nansum(theirs % unit)), None)
                    return cls(ours // unit * unit if unit else ours, theirs)
                return cls(ours, theirs, pa.types.is_floating(columns[0].type))
        ours, theirs = (as_text(one.data[name], one.spellings.get(name)) for one in tables.values())
        return cls.of_words(
            plain_words(pa.chunked_array(ours.chunks + theirs.chunks, pa.string())), len(ours)
        )

    @classmethod
    def of_words(cls, both: pa.ChunkedArray, earlier_rows: int) -> Self:
        codes = as_floats(pc.index_in(both, pc.unique(both), skip_nulls=True))
        return cls(codes[:earlier_rows], codes[earlier_rows:])

    def agree(self, ours: Ints, theirs: Ints) -> NDArray[np.bool_]:
        return self._are_near(self.earlier[ours], self.later[theirs])

    def share_known(self, theirs: Ints) -> float:
        """Of these later cells, how many some earlier cell agrees with."""
        cells = self.later[theirs]
        return float(self._are_near(_nearest(self.earlier, cells), cells).mean())

    def rounded(self, ours: Ints, theirs: Ints, nudge: int) -> Floats:
        """Earlier cells as the later ones that they may have become. Halves go outward at a `nudge` of 1."""
        cells = self.earlier[ours]
        if not self.may_be_rounded:
            return cells
        nearest = _nearest(self.later[theirs], cells * (1 + nudge * 1e-12))
        return np.where(self._are_near(cells, nearest), nearest, cells)

    @property
    def as_shown(self) -> Floats:
        """The earlier cells, as coarse as the later ones are."""
        return np.round(self.earlier / (2 * self._half_step)) if self.may_be_rounded else self.earlier

    @cached_property
    def _half_step(self) -> float:
        cells = self.later[~np.isnan(self.later)]
        shown = (n for n in range(MOST_DECIMALS + 1) if (cells.round(n) == cells).all())
        return 0.5 * 10.0 ** -next(shown, MOST_DECIMALS + 2)

    def _are_near(self, ours: Floats, theirs: Floats) -> NDArray[np.bool_]:
        slack = self._half_step + KEPT_SHARE * np.abs(theirs) if self.may_be_rounded else 0
        return np.asarray((np.abs(ours - theirs) <= slack) | (np.isnan(ours) & np.isnan(theirs)))


def _nearest(values: Floats, to: Floats) -> Floats:
    """For a gap, a gap if there is one."""
    known = np.unique(values)
    middles = np.nan_to_num((known[1:] + known[:-1]) / 2, nan=np.inf)
    return known[middles.searchsorted(to)]
