"""Gibbs sampling, and MC-SAT (Poon and Domingos 2006), on a ground network."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from steelyard.core.arrays import Floats
from steelyard.core.errors import needing
from steelyard.core.relational.inference.grounding import GroundNetwork, contradiction
from steelyard.core.relational.inference.joins import GroundingLimitError

_HARD = 1e9
"""Stands for a hard clause's weight in an atom's log-odds."""
_MIN_STEPS = 20
_MAX_WORK = 500_000_000
_WALK_WORK = 50_000_000
_CALL_WORK = 1000


class SamplingEffort(NamedTuple):
    """Alchemy's numbers of steps, cut short past `work`, which counts literals and atoms visited."""

    chains: int = 10
    burn_in: int = 100
    steps: int = 1000
    work: int = 40_000_000


class Chain:
    """A world that changes by flips. It starts with every atom false."""

    def __init__(self, network: GroundNetwork, rng: np.random.Generator) -> None:
        with needing("Sampling a Markov logic network"):
            from steelyard.core.relational.inference import flips

        self._loops, self._network, self._rng = flips, network, rng
        signs, by_atom = network.signs, network.signs.tocsc()
        weights = np.minimum(network.weights, _HARD)
        layout = [
            array
            for matrix in (signs, by_atom)
            for array in (matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data)
        ]
        self._net = (*layout, weights)
        self._lengths = np.diff(signs.indptr)
        clauses = np.arange(len(weights)).repeat(self._lengths)
        n_true = np.bincount(clauses[signs.data < 0], minlength=len(weights)).astype(np.int32)
        deciding = n_true[clauses] == (signs.data < 0)
        pushes = weights[clauses[deciding]] * signs.data[deciding]
        odds = network.bias + np.bincount(signs.indices[deciding], pushes, len(network.bias))
        self._chain = (np.full(len(odds), -1, np.int8), n_true, odds)
        self._chances = -np.expm1(-np.abs(network.weights))
        self.conditionals: Floats = expit(odds)
        """Each atom's probability given the others, when it was last resampled."""
        self.work = 0

    @property
    def state(self) -> np.ndarray:
        return np.asarray(self._chain[0] > 0)

    def started(self) -> Self:
        """A copy that is in a random world which satisfies the hard clauses."""
        other = copy(self)
        other._chain = (self._chain[0].copy(), self._chain[1].copy(), self._chain[2].copy())
        drawn = np.flatnonzero(self._rng.random(len(self.conditionals)) < self._network.rates)
        other.work += self._loops.flip_all(self._net, other._chain, drawn)
        other._satisfy_hard_clauses()
        return other

    def _satisfy_hard_clauses(self) -> None:
        hard, spent = np.flatnonzero(np.isinf(self._network.weights)), 0
        while len(broken := hard[self._chain[1][hard] == 0]):
            if spent > _WALK_WORK:
                raise contradiction("no world that satisfies them was found")
            draws = self._rng.random(len(broken))
            spent += self._loops.walk(self._net, self._chain, self._rng.permutation(broken), draws)
            spent += len(hard) + _CALL_WORK
        self.work += spent

    def gibbs_step(self) -> None:
        draws = self._rng.random(len(self.conditionals))
        self.work += self._loops.gibbs_sweep(self._net, self._chain, draws, self.conditionals)
        if self.work > _MAX_WORK:
            raise GroundingLimitError(
                "The unknown atoms are too densely linked to sample within the limit on work. Give more of "
                "them as evidence, or send the evidence in parts."
            )

    def mcsat_step(self) -> None:
        """Select clauses as MC-SAT does, then move among the worlds that satisfy them.

        SampleSAT's draws are only roughly uniform; these moves keep the distribution exactly. Unit clauses
        weigh the moves instead of being selected, which would pin a rare atom for thousands of steps.
        """
        network, rng, n_atoms = self._network, self._rng, len(self.conditionals)
        positive = network.weights > 0
        drawn = (rng.random(len(positive)) < self._chances) & ((self._chain[1] > 0) == positive)
        # A negative clause stands for its negation, which fixes every atom in it.
        fixed = np.zeros(n_atoms, bool)
        fixed[network.signs.indices[(drawn & ~positive).repeat(self._lengths)]] = True
        selection = (drawn & positive, fixed, rng.random(n_atoms))
        firsts, bars = rng.integers(n_atoms, size=n_atoms), -rng.exponential(size=n_atoms)
        trails = np.empty((3, n_atoms), np.int64)
        self.work += len(positive)
        self.work += self._loops.slice_moves(
            self._net, self._chain, selection, network.bias, firsts, bars, trails
        )
        self.gibbs_step()


def sample_marginals(
    network: GroundNetwork, mcsat: bool, effort: SamplingEffort, rng: np.random.Generator
) -> Floats:
    """Each atom's conditional probability, averaged over the steps of several chains."""
    start = Chain(network, rng)
    total, samples, spent = np.zeros(len(network.bias)), 0, 0
    share = effort.work // effort.chains
    for _ in range(effort.chains):
        chain = start.started()
        step = chain.mcsat_step if mcsat else chain.gibbs_step
        for index in range(effort.burn_in):
            if index >= _MIN_STEPS // 2 and chain.work > share // 5:
                break
            step()
        for index in range(effort.steps):
            if index >= _MIN_STEPS and chain.work > share:
                break
            step()
            total += chain.conditionals
            samples += 1
        if (spent := spent + chain.work) > 2 * effort.work:
            break
    return total / samples
