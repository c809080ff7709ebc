"""The rows that a job takes of a table that is too large to load, and the weights that undo the choice.

Rows are counted by class and site, and each such stratum gets a rate. A row is then kept if a hash of its
cells, or of its group, falls under that rate.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core import progress
from steelyard.core.align.row_codes import Hashes, scrambled
from steelyard.core.arrays import Floats, Ints
from steelyard.core.tables.distinct import Distinct
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.typing.cells import as_floats, as_text

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 1_000_000, 8_000_000, 200_000
"""What a job can learn from in little memory. More rows gain it little."""
MOST_CLASSES, MOST_SITES = 200, 20_000
FEWEST_GROUPS = 200
"""A sample of fewer whole groups would miss too much of the table, so each group gives some rows instead."""
HASHED_COLUMNS, TRIED_ROWS = 3, 20_000

Stratum: TypeAlias = tuple[Any, Any]
"""A label and a site. The label is None for a gap, and True for any of a quantity's values."""


@dataclass(frozen=True)
class SampleRoles:
    """By the table's own names."""

    label: str | None
    site: str | None
    group: str | None
    traits: Sequence[str]


@dataclass(frozen=True)
class Drawn:
    places: Ints
    """Among the scan's rows, rising."""
    weight: Floats
    """How many rows each stands for."""
    labelled: tuple[int, int]
    """How many labelled rows were kept, and of how many."""
    whole_groups: bool


def affordable_rows(columns: int) -> int:
    return min(max(MOST_CELLS // max(columns, 1), FEWEST_ROWS), MOST_ROWS)


def shares(counts: Sequence[int], room: int) -> list[int]:
    """Equal shares of the room, but what a small table leaves goes to the others."""
    for done, count in enumerate(sorted(counts)):
        if count > (even := room // (len(counts) - done)):
            return [min(count, even) for count in counts]
        room -= count
    return list(counts)


def draw(scan: Scan, roles: SampleRoles, room: int, most_labelled: int) -> Drawn | None:
    """About `room` rows, or more to keep up to `most_labelled` labelled ones. None if that is all of them."""
    if scan.rows <= room:
        return None
    progress.report(0, "drawing a sample")
    strata = _Strata(scan, roles)
    labelled = {key: count for key, count in strata.counts.items() if key[0] is not None}
    others = {key: count for key, count in strata.counts.items() if key[0] is None}
    total = sum(labelled.values())
    rates = _rates(labelled, most_labelled) | _rates(others, max(room - total, room // 4))
    if min(rates.values()) == 1:
        return None
    by_group = _whole_groups(strata, rates, roles.group) if roles.group else None
    places, chances, has_label = by_group or _single_rows(strata, rates, _telling_columns(scan, roles.traits))
    return Drawn(places, 1 / chances, (int(has_label.sum()), total), by_group is not None)


def _rates(counts: dict[Stratum, int], room: int) -> dict[Stratum, float]:
    """One rate for all, but that a quarter of the room may go to filling up the small strata."""
    sizes = np.array(list(counts.values()), float)
    if sizes.sum() <= room:
        return dict.fromkeys(counts, 1.0)
    floor = min(room // 20, max(shares(list(counts.values()), room // 4)))
    lifted, rate = np.minimum(sizes, max(floor, 1)), room / sizes.sum()
    for _ in range(20):
        rate *= room / np.maximum(lifted, rate * sizes).sum()
    return dict(zip(counts, np.maximum(lifted / sizes, rate).tolist(), strict=True))


class _Strata:
    def __init__(self, scan: Scan, roles: SampleRoles) -> None:
        self.scan, self._names = scan, (roles.label, roles.site)
        self._many: set[str] = set()
        """Of these columns, only the gaps are told apart."""
        while (counts := self._count()) is None:
            pass
        self.counts = counts

    def _count(self) -> Counter[Stratum] | None:
        """None if a column turned out to have too many values."""
        if not any(self._names):
            return Counter({(None, None): self.scan.rows})
        counts: Counter[Stratum] = Counter()
        many = set(self._many)
        for _, keys, codes in self._batches([]):
            counts.update(dict(zip(keys, np.bincount(codes).tolist(), strict=True)))
            for at, (name, most) in enumerate(zip(self._names, (MOST_CLASSES, MOST_SITES), strict=True)):
                if name and len({key[at] for key in counts}) > most:
                    self._many.add(name)
            if self._many != many:
                return None
        return counts

    def rated(
        self, rates: dict[Stratum, float], names: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Distinct], Floats, Any]]:
        """For each batch its first row's place, these columns, each row's rate and whether it has a label."""
        start = 0
        for batch, keys, codes in self._batches(names):
            has_label = np.array([key[0] is not None for key in keys])
            yield start, batch, np.array([rates[key] for key in keys]).take(codes), has_label.take(codes)
            start += len(codes)

    def _batches(self, more: Sequence[str]) -> Iterator[tuple[dict[str, Distinct], list[Stratum], Ints]]:
        names = list(dict.fromkeys([*filter(None, self._names), *more])) or [self.scan.columns[0].name]
        for batch in self.scan.distinct(names):
            (labels, by_label), (sites, by_site) = (self._values(batch, name) for name in self._names)
            codes = by_label * len(sites) + by_site if len(sites) > 1 else by_label
            if len(sites) == 1:
                present = np.arange(len(labels))
            elif len(labels) * len(sites) > len(codes):
                present, codes = np.unique(codes, return_inverse=True)
            else:
                present = np.flatnonzero(is_present := np.bincount(codes) > 0)
                codes = codes if is_present.all() else (np.cumsum(is_present) - 1).take(codes)
            yield (
                batch,
                [(labels[at // len(sites)], sites[at % len(sites)]) for at in present.tolist()],
                codes,
            )

    def _values(self, batch: dict[str, Distinct], name: str | None) -> tuple[list[Any], Ints]:
        if name is None:
            return [None], np.broadcast_to(np.int64(0), next(iter(batch.values())).rows)
        cells = batch[name].values.data[name]
        if name in self._many or pa.types.is_nested(cells.type):
            cells = pc.if_else(cells.is_valid(), True, None)
        # Cells that were typed apart may have become one value.
        coded = cells.combine_chunks().dictionary_encode("encode")
        return coded.dictionary.to_pylist(), batch[name].spread(coded.indices.to_numpy().astype(np.int64))


Chosen: TypeAlias = tuple[Ints, Floats, Any]
"""Rows' places, their chances, and whether each has a label."""


def _single_rows(strata: _Strata, rates: dict[Stratum, float], names: list[str]) -> Chosen:
    """With no columns to hash, the rows' places are."""
    found: list[Chosen] = []
    for start, batch, rate, has_label in strata.rated(rates, names):
        hashes = (
            _hashes(batch, names) if names else scrambled(np.arange(start, start + len(rate), dtype="u8"), 0)
        )
        kept = np.flatnonzero(_uniform(hashes) < rate)
        found.append((start + kept, rate[kept], has_label[kept]))
    return _together(found)


def _whole_groups(strata: _Strata, rates: dict[Stratum, float], name: str) -> Chosen | None:
    """A group has the highest rate of its rows. None if the groups are too few or too large for that."""

    def batches() -> Iterator[tuple[int, Hashes, Floats, Any]]:
        for start, batch, rate, has_label in strata.rated(rates, [name]):
            groups = _hashes(batch, [name])
            alone = np.flatnonzero(batch[name].spread(batch[name].values.data[name].is_null().to_numpy()))
            groups[alone] = scrambled((start + alone).astype(np.uint64), 1)
            yield start, groups, rate, has_label

    passing = [(ids[kept], rate[kept]) for _, ids, rate, _ in batches() for kept in [_uniform(ids) < rate]]
    groups, which = np.unique(np.concatenate([ids for ids, _ in passing]), return_inverse=True)
    if not len(groups):
        return None
    np.maximum.at(chance := np.zeros(len(groups)), which, np.concatenate([rate for _, rate in passing]))

    def members() -> Iterator[tuple[Ints, Ints, Any]]:
        """The rows of those groups: their places, their groups and whether they have labels."""
        for start, ids, _, has_label in batches():
            maybe = np.flatnonzero(_uniform(ids) < chance.max())
            at = groups.searchsorted(ids[maybe]).clip(max=len(groups) - 1)
            is_kept = (groups[at] == ids[maybe]) & (_uniform(ids[maybe]) < chance[at])
            yield start + maybe[is_kept], at[is_kept], has_label[maybe[is_kept]]

    # Rare rows bring their groups' common rows along, so the chances that are not certain give way.
    sizes = np.zeros(len(groups))
    for _, at, _ in members():
        np.add.at(sizes, at, 1)
    wanted, is_sure = sum(rates[key] * count for key, count in strata.counts.items()), chance == 1
    if (sure := sizes[is_sure].sum()) > wanted:
        if all(rate == 1 for key, rate in rates.items() if key[0] is not None):
            return None
        is_sure[:], sure = False, 0
    chance[~is_sure] *= min(max(wanted - sure, wanted / 4) / max(sizes.sum() - sure, 1), 1)
    if np.count_nonzero(_uniform(groups) < chance) < FEWEST_GROUPS:
        return None
    return _together([(places, chance[at], has_label) for places, at, has_label in members()])


def _together(found: list[Chosen]) -> Chosen:
    places, chances, has_label = map(np.concatenate, zip(*found, strict=True))
    return places, chances, has_label


def _telling_columns(scan: Scan, traits: Sequence[str]) -> list[str]:
    """A few that tell rows apart, measurements first, since hashing all would cost a reading of the table."""
    kinds = {column.name: column.type for column in scan.columns}
    head = scan.take(slice(TRIED_ROWS)).table(
        [name for name in traits if kinds[name] not in ("text", "vector")]
    )
    order = sorted(
        head.types, key=lambda name: (not pa.types.is_floating(head.data[name].type), kinds[name] != "number")
    )
    names, repeats = [], head.rows
    for name in order[:HASHED_COLUMNS]:
        names.append(name)
        repeats = head.rows - len(
            np.unique(_hashes({name: Distinct.of(head, name) for name in names}, names))
        )
        # The pairs that repeat show how many values there are. Ten times the sample's rows are enough.
        if repeats * 20 * MOST_ROWS <= head.rows**2:
            break
    return names if repeats < 0.1 * head.rows else []


def _hashes(batch: dict[str, Distinct], names: Sequence[str]) -> Hashes:
    """The same for the same cells, in any batch."""
    columns = []
    for salt, name in enumerate(names):
        if pa.types.is_primitive((cells := batch[name].values.data[name]).type):
            numbers = as_floats(cells) + 0
            codes = np.where(np.isnan(numbers), np.inf, numbers).view(np.uint64)
        else:
            words = as_text(cells).fill_null("").cast(pa.binary()).to_pylist()
            codes = np.fromiter(map(zlib.crc32, words), np.uint64, len(words))
        columns.append(batch[name].spread(scrambled(codes, salt)))
    return sum(columns[1:], columns[0])


def _uniform(hashes: Hashes) -> Floats:
    return (hashes >> np.uint64(11)).view(np.int64) * 2.0**-53
