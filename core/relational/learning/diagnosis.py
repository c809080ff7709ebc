"""Self-diagnosis: which clauses fire wrongly, and which fail to fire, when a predicate is hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.relational.inference.counting import Bindings, meetings
from steelyard.core.relational.inference.grounding import ground
from steelyard.core.relational.inference.joins import GroundingLimitError
from steelyard.core.relational.inference.sampling import Chain
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.logic import Clause, Rule
from steelyard.core.relational.learning.likelihood import AtomSample, sample_atoms

_BURN_IN = 10
_SWEEPS = 5


class Firings(NamedTuple):
    """Ground clauses for each sweep over the hidden atoms."""

    applies_good: float
    applies_bad: float
    does_not_apply_good: float
    does_not_apply_bad: float

    def marks(self, threshold: float) -> list[str]:
        bad = {"lengthen": self.applies_bad, "shorten": self.does_not_apply_bad}
        return [mark for mark, count in bad.items() if count > threshold * sum(self)]


def diagnose(
    rules: Sequence[Rule], worlds: Sequence[World], hidden: Sequence[str], sample_size: int, seed: int
) -> tuple[dict[Clause, Firings], list[str]]:
    """The bins of each soft rule, and the predicates too large to sample, whose data stood in."""
    rng = np.random.default_rng(seed)
    totals = {rule.clause: np.zeros(4) for rule in rules if not rule.hard}
    unsampled: dict[str, None] = {}
    for world in worlds:
        for predicate in hidden:
            sample = sample_atoms(world, predicate, sample_size, rng)
            as_in_data = [(sample.atoms, sample.flips < 0)]
            uses = [(rule, sum(literal.predicate == predicate for literal in rule.clause)) for rule in rules]
            sampled = as_in_data
            if any(count > 1 for _, count in uses):
                try:
                    sampled = _gibbs_states(rules, world, predicate, sample, rng)
                except GroundingLimitError:
                    unsampled[predicate] = None
            for rule, count in uses:
                if count and not rule.hard:
                    # With the predicate in it once, all of a clause's other literals are evidence.
                    states = sampled if count > 1 else as_in_data
                    totals[rule.clause] += _bins(rule, predicate, sample, states)
    return {clause: Firings(*bins.tolist()) for clause, bins in totals.items()}, list(unsampled)


def _gibbs_states(
    rules: Sequence[Rule], world: World, predicate: str, sample: AtomSample, rng: np.random.Generator
) -> list[tuple[Bindings, np.ndarray]]:
    network, slots = ground(rules, world.hiding(predicate), [predicate], world.rates())
    chain = Chain(network, rng).started()
    states = []
    for sweep in range(_BURN_IN + _SWEEPS):
        chain.gibbs_step()
        if sweep >= _BURN_IN:
            state = chain.state[slots[predicate]]
            drawn = world.with_true_atoms(predicate, np.flatnonzero(state))
            states.append((Bindings(drawn, sample.atoms.rows), state[sample.numbers]))
    return states


def _bins(
    rule: Rule, predicate: str, sample: AtomSample, states: list[tuple[Bindings, np.ndarray]]
) -> Floats:
    # Row 0 counts the ground clauses in which the atom's literal is positive, and row 1 the others. Both
    # come by inclusion and exclusion over the literals that meet in the atom, as in `flip_differences`.
    holding, applying = np.zeros((2, 2, len(sample.flips)))
    for positives, negatives, conditions, rest in meetings(rule.clause, predicate, sample.atoms.world.schema):
        fitting = sample.atoms.falsifying(conditions) * sample.atoms.choices(rest)
        holding -= np.outer([positives > 0, negatives > 0], fitting) * (-1) ** (positives + negatives)
        for atoms, state in states:
            now = state.astype(float)
            # What a literal's falsity gains when it is made to read the atom as false, and as true.
            positive, negative = (
                (now**positives, (now - 1) ** positives),
                ((-now) ** negatives, (1 - now) ** negatives),
            )
            count = atoms.falsifying(conditions + rest) / len(states)
            applying[0] += count * (positive[0] - positive[1]) * negative[0]
            applying[1] += count * (negative[1] - negative[0]) * positive[1]
    agrees = np.array([sample.flips < 0, sample.flips > 0]) == ((rule.weight or 0) >= 0)
    silent = holding - applying
    cells = [applying * agrees, applying * ~agrees, silent * ~agrees, silent * agrees]
    return np.array([cell.sum(axis=0) @ sample.stands_for for cell in cells])
