"""Marginal probabilities in a ground network: exact for small connected components, sampled for the rest."""

from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, softmax

from steelyard.core.arrays import Floats, Ints, row_blocks
from steelyard.core.relational.inference.grounding import GroundNetwork, contradiction
from steelyard.core.relational.inference.sampling import SamplingEffort, sample_marginals

Sampler = Literal["auto", "gibbs", "mcsat"]

MAX_EXACT_ATOMS = 20
MAX_EXACT_WORK = 300_000_000
"""Worlds times clauses, over all the components that are enumerated. The smallest go first."""
HEAVY_WEIGHT = 3.0
MAX_OPTIONAL_MCSAT_LITERALS = 20_000
"""An MC-SAT step visits every clause, so past this size it is kept for hard clauses, which need it."""


def marginals(
    network: GroundNetwork, sampler: Sampler = "auto", effort: SamplingEffort | None = None, seed: int = 0
) -> Floats:
    """Naming a sampler uses it for every atom that shares a clause with another."""
    probabilities: Floats = expit(network.bias)
    signs = network.signs
    if not signs.nnz:
        return probabilities
    n, lengths = len(probabilities), np.diff(signs.indptr)
    leaders = signs.indices[signs.indptr[:-1]]
    links = sparse.coo_array(
        (np.ones(signs.nnz, bool), (leaders.repeat(lengths), signs.indices)), shape=(n, n)
    )
    count, labels = connected_components(links, directed=False)

    def per_component(values: np.ndarray) -> Floats:
        return np.bincount(labels[leaders], values, count).astype(float)

    sizes, literals = np.bincount(labels), per_component(lengths)
    waiting = literals > 0
    needs_mcsat = per_component(np.isinf(network.weights)) > 0
    if sampler == "auto":
        choices = _single_choices(network, labels)
        probabilities[choices[labels]] = _softmax_within(network.bias, labels)[choices[labels]]
        waiting &= ~choices
        work = 2.0 ** np.minimum(sizes, MAX_EXACT_ATOMS) * (sizes + per_component(np.ones(len(lengths))))
        exact = _cheapest(waiting & (sizes <= MAX_EXACT_ATOMS), work, MAX_EXACT_WORK)
        for size in np.unique(sizes[exact]).tolist():
            atoms = np.flatnonzero((exact & (sizes == size))[labels])
            atoms = atoms[labels[atoms].argsort(kind="stable")].reshape(-1, size)
            for block in row_blocks(len(atoms), 2**size):
                probabilities[atoms[block].ravel()] = _enumerate(network.part(atoms[block].ravel()), size)
        waiting &= ~exact
        heavy = waiting & (per_component(np.abs(network.weights) >= HEAVY_WEIGHT) > 0)
        needs_mcsat |= _cheapest(heavy, literals, MAX_OPTIONAL_MCSAT_LITERALS)
    else:
        needs_mcsat[:] = sampler == "mcsat"
    rng = np.random.default_rng(seed)
    for mcsat in (False, True):
        if len(atoms := np.flatnonzero((waiting & (needs_mcsat == mcsat))[labels])):
            probabilities[atoms] = sample_marginals(
                network.part(atoms), mcsat, effort or SamplingEffort(), rng
            )
    return probabilities


def _single_choices(network: GroundNetwork, labels: Ints) -> np.ndarray:
    """Which components say only that exactly one of their atoms is true. These are exact at any size."""
    signs, sizes = network.signs, np.bincount(labels)
    starts, lengths = signs.indptr[:-1], np.diff(signs.indptr)
    homes, hard = labels[signs.indices[starts]], np.isinf(network.weights)
    sums = np.add.reduceat(signs.data, starts, dtype=np.int32)
    at_least_one, not_both = hard & (sums == sizes[homes]), hard & (lengths == 2) & (sums == -2)
    first, second = signs.indices[starts[not_both]], signs.indices[starts[not_both] + 1]
    pairs = np.unique(np.minimum(first, second).astype(np.int64) * len(labels) + np.maximum(first, second))
    found: np.ndarray = (
        np.bincount(labels[pairs // len(labels)], minlength=len(sizes)) == sizes * (sizes - 1) // 2
    )
    found &= np.bincount(homes[at_least_one], minlength=len(sizes)) > 0
    found[homes[~(at_least_one | not_both)]] = False
    return found


def _softmax_within(scores: Floats, labels: Ints) -> Floats:
    peaks = np.full(labels.max() + 1, -np.inf)
    np.maximum.at(peaks, labels, scores)
    shares: Floats = np.exp(scores - peaks[labels])
    return shares / np.bincount(labels, shares)[labels]


def _cheapest(wanted: np.ndarray, costs: Floats, budget: float) -> np.ndarray:
    order = np.flatnonzero(wanted)[costs[wanted].argsort(kind="stable")]
    chosen = np.zeros(len(wanted), bool)
    chosen[order[costs[order].cumsum() <= budget]] = True
    return chosen


def _enumerate(network: GroundNetwork, size: int) -> Floats:
    """Marginals of components of `size` consecutive atoms each. Bit i of a world's number is its atom i."""
    signs, bias = network.signs, network.bias.reshape(-1, size)
    starts = signs.indptr[:-1]
    bits: Ints = (1 << signs.indices % size).astype(np.int32)
    masks, false_at = np.add.reduceat(bits, starts), np.add.reduceat(bits * (signs.data < 0), starts)
    components = signs.indices[starts] // size
    hard = np.isinf(network.weights)
    # A component has one row for the weight of its broken soft clauses, and one for its broken hard ones.
    places = (2 * components + hard, np.arange(len(starts)))
    tally = sparse.csc_array((np.where(hard, 1, network.weights), places), shape=(2 * len(bias), len(starts)))

    worlds = np.arange(2**size, dtype=np.int32)
    broken = np.empty((2 * len(bias), len(worlds)))
    for block in row_blocks(len(worlds), len(starts)):
        is_false = worlds[block] & masks[:, None].astype(np.int32) == false_at[:, None].astype(np.int32)
        broken[:, block] = tally @ is_false.astype(float)
    if broken[1::2].min(axis=1).any():
        raise contradiction("no world satisfies them")
    scores = np.zeros((len(bias), 1))
    for atom in range(size):
        scores = np.hstack([scores, scores + bias[:, [atom]]])
    shares = softmax(np.where(broken[1::2] > 0, -np.inf, scores - broken[::2]), axis=1)
    result = np.empty_like(bias)
    for atom in reversed(range(size)):
        without, within = np.hsplit(shares, 2)
        result[:, atom], shares = within.sum(axis=1), without + within
    return result.ravel().clip(0, 1)
