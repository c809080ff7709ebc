"""Weakening the clauses that run away when a whole predicate is hidden.

Pseudo-likelihood sees each atom among the true values of all the others. A clause that infers a predicate
from itself can fit well there and yet, with none of those atoms given, drive them all true or all false.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from steelyard.core.arrays import Floats
from steelyard.core.relational.inference.grounding import ground
from steelyard.core.relational.inference.joins import GroundingLimitError
from steelyard.core.relational.inference.marginals import marginals
from steelyard.core.relational.inference.sampling import SamplingEffort
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.logic import Clause, Rule, repeated
from steelyard.core.relational.learning.fitting import FINAL_TOLERANCE, ClauseWeights
from steelyard.core.relational.model import log_likelihoods

MUCH_WORSE = 1.25
NEEDED_ELSEWHERE = 0.02
"""A clause is left alone if it explains this share of the entropy of another of its predicates."""

_SCALES = (0.5, 0.25, 0.125)
_EFFORT = SamplingEffort(chains=4, burn_in=50, steps=20, work=2_000_000)
_MAX_DATABASES = 5


class Damper:
    def __init__(self, fit: ClauseWeights, worlds: Sequence[World], hard: Sequence[Rule], seed: int) -> None:
        self.fit, self._worlds, self._hard, self._seed = fit, worlds[:_MAX_DATABASES], hard, seed
        self._rates = fit.likelihood.world.rates()
        self._entropies = {name: float(entr(rate) + entr(1 - rate)) for name, rate in self._rates.items()}
        self.held: dict[Clause, float] = {}
        """The weights that are held fixed, around which the others are learnt."""
        self.causes: dict[Clause, str] = {}
        self.poor: list[str] = []
        """The predicates that are still predicted much worse than by their base rates."""
        self.too_large: list[str] = []

    def damp(self) -> None:
        for name in dict.fromkeys(name for clause in self.fit.clauses for name in repeated(clause)):
            try:
                if self._damp(name) > MUCH_WORSE * max(self._entropies[name], 1e-3):
                    self.poor.append(name)
            except GroundingLimitError:
                self.too_large.append(name)

    def _damp(self, name: str) -> float:
        loss = self._hidden_loss(self.fit, name)
        suspects = [
            clause for clause in self.fit.clauses if name in repeated(clause) and self._spare(clause, name)
        ]
        if not suspects:
            return loss
        chosen = self._scaled(suspects, 0)
        least = self._hidden_loss(chosen, name)
        if loss <= MUCH_WORSE * least:
            return loss
        for scale in _SCALES:
            if (
                loss := self._hidden_loss(trial := self._scaled(suspects, scale), name)
            ) <= MUCH_WORSE * least:
                chosen, least = trial, loss
                break
        self.fit = chosen
        self.held |= {clause: chosen.weight(clause) for clause in suspects}
        self.causes |= dict.fromkeys(suspects, name)
        return least

    def _scaled(self, clauses: list[Clause], scale: float) -> ClauseWeights:
        held = self.held | {clause: scale * self.fit.weight(clause) for clause in clauses}
        return self.fit.relearnt(FINAL_TOLERANCE, held)

    def _spare(self, clause: Clause, hidden: str) -> bool:
        others = {item.predicate for item in clause if not item.is_equality} - {hidden}
        before, after = self.fit.losses(), self._scaled([clause], 0).losses()
        return all(after[name] - before[name] <= NEEDED_ELSEWHERE * self._entropies[name] for name in others)

    def _hidden_loss(self, fit: ClauseWeights, name: str) -> float:
        rules = [*map(Rule, fit.clauses, fit.weights.tolist()), *self._hard]
        scores: list[Floats] = []
        for world in self._worlds:
            network, slots = ground(rules, world.hiding(name), [name], self._rates)
            probabilities = marginals(network, "auto", _EFFORT, self._seed)[slots[name]]
            scores.append(log_likelihoods(world.truth(name), probabilities))
        joined = np.concatenate(scores)
        return -float(joined.sum()) / max(1, len(joined))
