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
from steelyard.core.arrays import Floats

MOST_COLUMNS = 100  # on each side
MOST_PAIRS, FEWEST_RIVALS = 300, 3
"""Cells are dear to compare, so of more pairs each target column meets only its likeliest matches."""
NO_MATCH = -50.0


def guess_names(sides: Sides) -> Iterator[Guess]:
    ours, theirs = (
        [name for name in own.columns if name not in other.columns and own.has_values(name)][:MOST_COLUMNS]
        for own, other in ((sides.source, sides.target), (sides.target, sides.source))
    )
    if not ours or not theirs:
        return
    evidence, count = _by_names(sides, ours, theirs), max(MOST_PAIRS // len(theirs), FEWEST_RIVALS)
    by_cells, shared = np.full(evidence.shape, NO_MATCH), sides.shared[:CONTEXT_COLUMNS]
    for column, likely in enumerate((evidence + _at_a_glance(sides, ours, theirs)).T):
        for row in np.argsort(-likely, kind="stable")[:count]:
            by_cells[row, column] = _by_cells(sides, ours[row], theirs[column])
    nearest = np.argsort(-_at_a_glance(sides, shared, theirs), axis=0, kind="stable")[:count]
    for row, column, lead in best_pairs(evidence + by_cells):
        # Among look-alikes, such as a row of ratings, it is no surprise that two have alike cells.
        rivals = [_by_cells(sides, shared[at], theirs[column]) for at in nearest[:, column]]
        found = min(lead, evidence[row, column] + by_cells[row, column] - max([-2.0, *rivals]) / 2)
        # A score or an earlier answer may pass for the label, and would then be learnt as the truth.
        found = min(found, CLEAR - 0.1) if sides.label in (ours[row], theirs[column]) else found
        yield Guess(ours[row], ColumnMapping(name=theirs[column]), found)


def _by_names(sides: Sides, ours: list[str], theirs: list[str]) -> Floats:
    """A renamed column often keeps its place, too."""

    def before(side: Glimpse, name: str) -> set[str]:
        return set(takewhile(name.__ne__, side.columns)) & set(sides.shared) - {sides.label}

    places = [before(sides.source, own) for own in ours], [before(sides.target, other) for other in theirs]
    is_in_place = np.array([[own == other for other in places[1]] for own in places[0]])
    alike = np.array([[likeness(own, other) for other in theirs] for own in ours])
    evidence: Floats = 7 * alike - 3.5 + 2.0 * is_in_place
    return evidence


def _at_a_glance(sides: Sides, ours: list[str], theirs: list[str]) -> Floats:
    """A rough guess at `_by_cells`, from three quantiles or the three commonest values' shares."""

    def sketches(side: Glimpse, names: list[str]) -> Floats:
        found = np.zeros((len(names), 3))
        for own, name in zip(found, names, strict=True):
            if side.kind(name) == "number" and len(values := filled(side.numbers(name))):
                own[:] = np.quantile(values, [0.1, 0.5, 0.9])
            elif side.kind(name) == "category":
                own[:] = np.divide([*side.counts(name).values(), 0, 0, 0][:3], side.size)
        return found

    first, second = sketches(sides.source, ours)[:, None], sketches(sides.target, theirs)
    gaps = np.abs(first - second).sum(axis=2) / ((np.abs(first) + np.abs(second)).sum(axis=2) + 1e-300)
    differ = np.array([[len(sides.kinds(own, other)) > 1 for other in theirs] for own in ours], bool)
    return np.where(differ.reshape(gaps.shape), NO_MATCH, -4 * gaps)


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
