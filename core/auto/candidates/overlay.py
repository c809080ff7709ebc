"""Two domains laid over one another, so that the source's labels can be carried to the target's rows.

A kernel model guesses the target's classes, and each guess is shared with the row's neighbours. The model is
then refitted, so that it scores each guessed class as it does that class of the source. This follows Long et
al. (2013), "Transfer feature learning with joint distribution adaptation", and Wang et al. (2018), "Visual
domain adaptation with manifold embedded distribution alignment".
"""

from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from steelyard.core.arrays import Floats, subsample
from steelyard.core.auto.blend import as_columns
from steelyard.core.auto.candidates.neighbourhood import agreement, neighbour_graph, spread
from steelyard.core.kernels import Nystrom, gaussian_kernel
from steelyard.core.learners.calibration import softmax
from steelyard.core.sample import Sample

DIRECTIONS, LANDMARKS, BANDWIDTH = 48, 512, 0.7  # the rows have length 1
# For each source row. A stiff model settles which group is which class, and a supple one finds the borders.
PENALTIES = np.geomspace(5e-3, 1e-4, 11)
MATCHING = 10  # the cost of a gap between a class's mean scores in the two domains, beside that of an error
SHARPNESS = 2  # so that a neighbour passes on which class it favours, and not how much it dislikes the others
MOST_SPREAD = 0.85  # the neighbours' part in a guess, if the source's neighbours always agree


def leading_directions(rows: Floats, seed: int) -> Floats:
    directions: Floats = randomized_svd(rows, min(DIRECTIONS, *rows.shape), n_iter=2, random_state=seed)[2].T
    return directions


def tempered_spread(variances: Floats) -> Floats:
    """The usual variance is added, or columns that hardly vary would be blown up into noise."""
    return np.sqrt(variances + (variances.mean() or 1))


class Overlay:
    """Each domain seen from a centre of its own and, if `rescales`, with its own spread in each column."""

    def __init__(self, source: Sample, centre: Floats, target: Floats, rescales: bool, seed: int) -> None:
        self._centre = target.mean(axis=0)
        sides = [source.X - centre.astype(np.float32), target - self._centre]
        variances = np.array([np.square(side).mean(axis=0) for side in sides])
        spreads = tempered_spread(variances) if rescales else np.ones_like(variances)
        both = normalize(np.concatenate([side / own for side, own in zip(sides, spreads, strict=True)]))
        turn = leading_directions(both, seed)
        self._turn, both = turn / spreads[1][:, None], normalize(both @ turn)
        self._landmarks = subsample(both, LANDMARKS, np.random.default_rng(seed))
        exact = self._landmarks.astype(np.float64)
        self._map = Nystrom(gaussian_kernel(exact, exact, BANDWIDTH), jitter=1e-4)

        own, others = np.split(both, [len(source)])
        self.source, self.target = replace(source, X=self._features(own)), self._features(others)
        self.graph = neighbour_graph(others, by_rank=True)
        self._part = MOST_SPREAD * max(agreement(neighbour_graph(own, by_rank=True), source), 0)
        self._gram, self._sums = moments(self.source)

    def _features(self, placed: Floats) -> Floats:
        return self._map.features(gaussian_kernel(placed, self._landmarks, BANDWIDTH))

    def at_home(self) -> Floats:
        """Each source row's scores from the supplest model of the other source rows."""
        X, weight = self.source.X, self.source.weight[:, None]
        inverse = np.linalg.inv(self._gram + PENALTIES[-1] * weight.sum() * np.eye(X.shape[1]))
        leverage = weight * np.einsum("ij,ij->i", X @ inverse, X)[:, None]
        scores: Floats = (X @ (inverse @ self._sums) - leverage * as_columns(self.source)) / (1 - leverage)
        return scores

    def scores(self, labelled: Sample) -> Floats:
        """A score for each class and each of the target's rows. `labelled` is any further rows of it."""
        gram, sums, total = self._gram, self._sums, self.source.weight.sum()
        if len(labelled):
            X = self._features(normalize((labelled.X - self._centre) @ self._turn))
            more = moments(replace(labelled, X=X))
            gram, sums = gram + more[0], sums + more[1]
        strengths, axes = np.linalg.eigh(gram)
        counts = self.source.weight @ as_columns(self.source)
        means = self._sums.T / np.maximum(counts, 1e-9)[:, None]
        gaps, sums = np.zeros_like(means), axes.T @ sums
        for penalty in PENALTIES * total:
            # Woodbury's identity adds the few gaps to a ridge regression that is already solved.
            coef, pull = (each / (strengths + penalty)[:, None] for each in (sums, gaps.T))
            coef -= pull @ np.linalg.solve(np.eye(len(gaps)) + gaps @ pull, gaps @ coef)
            scores: Floats = self.target @ (axes @ coef).astype(np.float32)
            is_guess = self.shared(scores).argmax(axis=1) == np.arange(len(means))[:, None]
            shares, found = is_guess.mean(axis=1)[:, None], is_guess.astype(np.float32) @ self.target
            gaps = means - found / np.maximum(shares * len(scores), 1)
            # Each class counts by its guessed share, so the source's shares are not forced on the target.
            gaps = (gaps * np.sqrt(MATCHING * total * shares * (counts > 0)[:, None])) @ axes
        return scores

    def shared(self, scores: Floats) -> Floats:
        """After each row has heard its neighbours."""
        return spread(self.graph, softmax(SHARPNESS * scores / (scores.std() or 1)), self._part)


def moments(sample: Sample) -> tuple[Floats, Floats]:
    """The two sides of a least-squares fit to the classes."""
    weighted = sample.X.T * sample.weight
    return weighted @ sample.X, weighted @ as_columns(sample)
