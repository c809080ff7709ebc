"""Which of the source's own columns is which of the target's own, under another name."""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from steelyard.core.align.mapping.guess import CLEAR, Guess, best_pairs
from steelyard.core.align.mapping.relations import alike_in_relations
from steelyard.core.align.mapping.sides import (
    CONTEXT_COLUMNS,
    Glimpse,
    Sides,
    distance,
    filled,
    standard_ranks,
)
from steelyard.core.align.mapping.spelling import likeness, stated_factor, words_of
from steelyard.core.align.mapping.terms import ColumnMapping
from steelyard.core.align.mapping.units import counts_rows, scale_ratio, step_of

MOST_COLUMNS = 100
"""On each side. Every pair of them is compared."""
NO_MATCH = -50.0


def guess_names(sides: Sides) -> Iterator[Guess]:
    ours, theirs = (
        [name for name in own.columns if name not in other.columns and own.has_values(name)][:MOST_COLUMNS]
        for own, other in ((sides.source, sides.target), (sides.target, sides.source))
    )
    if not ours or not theirs:
        return
    evidence = np.array([[_by_name(sides, own, other) for other in theirs] for own in ours])
    by_cells = np.array([[_by_cells(sides, own, other) for other in theirs] for own in ours])
    for row, column, lead in best_pairs(evidence + by_cells):
        # Among look-alikes, such as a row of ratings, it is no surprise that two have alike cells.
        rivals = [_by_cells(sides, name, theirs[column]) for name in sides.shared[:CONTEXT_COLUMNS]]
        found = min(lead, evidence[row, column] + by_cells[row, column] - max([-2.0, *rivals]) / 2)
        # A score or an earlier answer may pass for the label, and would then be learnt as the truth.
        found = min(found, CLEAR - 0.1) if ours[row] == sides.label else found
        yield Guess(ours[row], ColumnMapping(name=theirs[column]), found)


def _by_name(sides: Sides, own: str, other: str) -> float:
    """A renamed column often keeps its place, too."""

    def before(side: Glimpse, name: str) -> set[str]:
        return set(takewhile(name.__ne__, side.columns)) & set(sides.shared) - {sides.label}

    return 7 * likeness(own, other) - 3.5 + 2.0 * (before(sides.source, own) == before(sides.target, other))


def _by_cells(sides: Sides, own: str, other: str) -> float:
    kinds = sides.kinds(own, other)
    if kinds == {"number"}:
        by_values = _numbers_alike(sides, own, other)
    elif kinds == {"category"}:
        by_values = _categories_alike(sides.source, sides.target, own, other)
    else:
        return NO_MATCH if len(kinds) > 1 else 1.0
    if by_values < -5:
        return by_values
    ours, theirs = map(standard_ranks, sides.as_numbers(own, other))
    by_relations = np.diag(alike_in_relations(ours, theirs, sides.ranks.without(own)))
    return float(by_values + np.clip(by_relations.sum() / max(len(by_relations), 1) ** 0.5, -4, 5))


def _numbers_alike(sides: Sides, own: str, other: str) -> float:
    ours, theirs = filled(sides.source.numbers(own)), filled(sides.target.numbers(other))
    if not (len(ours) and len(theirs)) or counts_rows(ours, sides.source.size):
        return NO_MATCH
    step, other_step = step_of(ours), step_of(theirs)
    as_given = 2.0 - 6 * distance(ours, theirs) + (0.5 if step == other_step else -1.0)
    rescaled = -10 * distance(ours * scale_ratio(ours, theirs), theirs)
    rescaled += 2.0 if stated_factor(own, other) else 0.0 if likeness(own, other) > 0.5 else -3.0
    is_flag = min(len(np.unique(ours)), len(np.unique(theirs))) <= 2
    return max(as_given, rescaled) - 1.5 * is_flag


def _categories_alike(source: Glimpse, target: Glimpse, own: str, other: str) -> float:
    """The more values they share, the less likely that is chance: any two flags share yes and no."""
    ours, theirs = (
        {"".join(words_of(value)): rows / sum(counts.values()) for value, rows in counts.items()}
        for counts in (source.counts(own), target.counts(other))
    )
    shared = ours.keys() & theirs.keys()
    if not shared:
        return -1.0 if len(ours) == len(theirs) else -4.0
    overlap = sum(min(ours[value], theirs[value]) for value in shared)
    return min(1.5 * len(shared) - 2.0, 6.0) - 5 * (1 - overlap)
