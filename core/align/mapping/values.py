"""Which of a category's values in the source is which in the target, under another spelling."""

from collections.abc import Iterator

import numpy as np

from steelyard.core.align.mapping.guess import CLEAR, Guess, best_pairs
from steelyard.core.align.mapping.relations import alike_in_relations
from steelyard.core.align.mapping.sides import Glimpse, Sides, standard_ranks
from steelyard.core.align.mapping.spelling import likeness, words_of
from steelyard.core.align.mapping.terms import ColumnMapping
from steelyard.core.arrays import Floats
from steelyard.core.tables.typing.levels import fold

MOST_VALUES = 100
"""The commonest on each side are compared pair by pair. The rest match only by their plain spelling."""
MOST_CODES = 20
"""Numbers with no more values than this may stand for the other side's words."""
FEWEST_ROWS = 8
ROWS_TO_A_VALUE = 2
"""Values that are rarer on average are keys."""


def guess_values(sides: Sides, name: str) -> Iterator[Guess]:
    both = sides.source, sides.target
    if any(len(side.counts(name)) > MOST_CODES for side in both if side.kind(name) == "number"):
        return
    if len(sides.source.counts(name)) * ROWS_TO_A_VALUE > sides.source.size:
        return
    ours, theirs = _own_values(*both, name), _own_values(*both[::-1], name)
    if not ours or not theirs:
        return
    by_spelling = _only_spellings(sides.target, name)
    same = {
        value: by_spelling[key]
        for key, value in _only_spellings(sides.source, name).items()
        if value in ours and by_spelling.get(key) in theirs
    }
    if same:
        yield Guess(name, ColumnMapping(values=dict(same)), np.inf)
    left = _missed(*both, name, [value for value in ours if value not in same])
    right = _missed(*both[::-1], name, [value for value in theirs if value not in same.values()])
    if left and right:
        yield from _by_evidence(sides, name, left, right)


def _missed(side: Glimpse, other: Glimpse, name: str, values: list[str]) -> list[str]:
    """The commonest of these values, if they are too common for the other side to lack by chance."""
    shares = _shares(side, name, values)
    least = 0 if shares.sum() > 0.9 else FEWEST_ROWS / sum(other.counts(name).values())
    return [value for value, share in zip(values, shares, strict=True) if share >= least][:MOST_VALUES]


def _own_values(side: Glimpse, other: Glimpse, name: str) -> dict[str, None]:
    known = set(map(fold, other.counts(name)))
    return dict.fromkeys(value for value in side.counts(name) if fold(value) not in known)


def _only_spellings(side: Glimpse, name: str) -> dict[str, str]:
    """Each value by its letters and numbers alone, unless another value has the same."""
    found: dict[str, list[str]] = {}
    for value in side.counts(name):
        found.setdefault(spelling_of(value), []).append(value)
    return {key: values[0] for key, values in found.items() if key and len({*map(fold, values)}) == 1}


def spelling_of(value: str) -> str:
    """Numbers stay apart, so that 1-23 is not 12-3."""
    return "".join(f" {word} " if word[0].isdigit() else word for word in words_of(value))


def _by_evidence(sides: Sides, name: str, ours: list[str], theirs: list[str]) -> Iterator[Guess]:
    """A system respells all of a column's values or none, so the pairs that fit well speak for the rest."""
    by_spelling = 5 * np.array([[likeness(own, other) for other in theirs] for own in ours])
    first, second = sides.source.indicators(name, ours), sides.target.indicators(name, theirs)
    by_relations = alike_in_relations(
        standard_ranks(first), standard_ranks(second), sides.ranks.without(name)
    )
    shares = _shares(sides.source, name, ours), _shares(sides.target, name, theirs)
    gaps = np.log(shares[0][:, None] / shares[1])
    by_shares = 0.5 - np.log1p(gaps**2 / 0.2)
    evidence = by_spelling + by_relations.clip(-4, 5) + by_shares
    if _of_one_system(ours, theirs) or min(shares[0].sum(), shares[1].sum()) < 0.9:
        evidence[by_spelling < 5 * 0.6] = -np.inf
    pairs = list(best_pairs(evidence))
    matched = sum(shares[1][column] * evidence[row, column] for row, column, _ in pairs) / shares[1].sum()
    alike = sum(by_spelling[row, column] >= 5 * 0.6 for row, column, _ in pairs)
    whole = matched - 3.5 + 1.0 * (len(ours) == len(theirs)) + min(2 * np.log(alike or 1), 4.0) + 0.5
    for row, column, lead in pairs:
        # Classes that change places turn every answer round, so theirs must show in the spelling.
        most = CLEAR - 0.1 if name == sides.label and not by_spelling[row, column] else np.inf
        yield Guess(name, ColumnMapping(values={ours[row]: theirs[column]}), min(whole, lead, most))


def _of_one_system(ours: list[str], theirs: list[str]) -> bool:
    """Values that share words, or that both hold numbers, are different things, such as shops or bands."""
    first, second = ({word for value in values for word in words_of(value)} for values in (ours, theirs))
    have_numbers = all(any(word[0].isdigit() for word in words) for words in (first, second))
    return have_numbers or any(len(word) > 1 for word in first & second)


def _shares(side: Glimpse, name: str, values: list[str]) -> Floats:
    counts = side.counts(name)
    shares: Floats = np.array([counts[value] for value in values]) / sum(counts.values())
    return shares
