"""Sharing each unlabelled row's guess with the rows most like it, and self-training for text that does so.

The scores are spread over a nearest-neighbour graph as in Zhou et al. (2004), "Learning with local and
global consistency". The graph only guides training: the result is a plain linear model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.auto.blend import as_columns
from steelyard.core.auto.source.models import cost_unit
from steelyard.core.features.layout import Layout
from steelyard.core.features.text.embedding import embedded, embeddings_of, first_embedded, has_embeddings
from steelyard.core.learners.base import Fit, Fitter, Learner, Predictor, class_totals, log_probabilities
from steelyard.core.learners.calibration import match_shares
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.self_training import self_train
from steelyard.core.sample import Sample
from steelyard.core.transfer.shares import as_shares

FEWEST_NEIGHBOURHOOD_ROWS, NEIGHBOURS = 100, 15
AGREEMENT_ROWS = 2000  # enough to show whether neighbours agree
SPREAD, SPREAD_STEPS = 0.8, 15  # the neighbours' part in a score, and the steps in which that settles
COMMON_TERM = 0.1  # a term in a greater share of the rows says little about which are alike, and costs most


@dataclass(frozen=True)
class Neighbourhood:
    rows: Matrix
    graph: Matrix
    """Each row's neighbours, with weights that sum to 1, or none."""
    first_term: int

    @classmethod
    def among(cls, rows: Matrix, layout: Layout) -> "Neighbourhood":
        """Rows that are alike in their terms and rows that are alike in meaning have an equal say."""
        graph = _graph_by_terms(rows, layout)
        if has_embeddings(layout):
            graph = normalize(graph + _graph_by_meaning(rows, layout), "l1")
        return cls(rows, graph, layout.dense_width)

    def shares_by(self, model: Predictor) -> Floats:
        """The classes' shares of these rows. Self-training from the wrong shares splits a class in two."""
        scores = spread(self.graph, log_probabilities(model.predict(self.rows)))
        return as_shares(np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) + 1.0)

    def self_train(self, labelled: Sample, shares: Floats) -> Predictor:
        """`shares` are the expected shares of the classes among these rows."""
        linear = Linear(3 * cost_unit(self.rows[:, self.first_term :]), tolerance=1e-2)
        learner = _Spreading(linear, self, shares)
        return self_train(learner, labelled, self.rows, shares, rounds=5).predictor


def spread(graph: Matrix, scores: Floats, part: float = SPREAD) -> Floats:
    usual = scores.mean(axis=0)
    shared = own = scores - usual
    for _ in range(SPREAD_STEPS):
        shared = part * (graph @ shared) + (1 - part) * own
    # Spreading draws scores toward their mean, which would hand the commonest class ever more rows.
    widened: Floats = usual + shared * own.std() / (shared.std() or 1)
    return widened


def _graph_by_terms(rows: Matrix, layout: Layout) -> Matrix:
    terms = rows[:, layout.dense_width : first_embedded(layout)]
    is_rare = np.bincount(terms.indices, minlength=terms.shape[1]) <= COMMON_TERM * rows.shape[0]
    return neighbour_graph(terms[:, is_rare])


def _graph_by_meaning(rows: Matrix, layout: Layout) -> Matrix:
    embeddings = embeddings_of(rows, layout)
    # A gap stays at zero, where it is like no other row.
    return neighbour_graph((embeddings - embeddings.mean(axis=0)) * embeddings.any(axis=1, keepdims=True))


def neighbour_graph(points: Matrix, by_rank: bool = False) -> Matrix:
    """Neighbours count by their cosine or, where the cosines of near and far ones differ little, by rank."""
    graph = sparse.csr_array((points.shape[0],) * 2)
    if points.size:
        with config_context(working_memory=16):
            graph = sparse.csr_array(kneighbors_graph(points, NEIGHBOURS, mode="distance", metric="cosine"))
        ranks = np.tile(np.arange(1, NEIGHBOURS + 1), points.shape[0])
        graph.data = 1 / ranks if by_rank else np.maximum(1 - graph.data, 0)
    return normalize(graph + graph.T, "l1")


def neighbours_agree(source: Sample, layout: Layout, rng: np.random.Generator) -> bool:
    """The evidence for self-training: in the source, similar rows share a label far more than by chance."""
    if len(source) < FEWEST_NEIGHBOURHOOD_ROWS:
        return False
    sample = source.take(embedded(source.X, layout)).at_most(AGREEMENT_ROWS, rng)
    # Neighbours by meaning agree more readily than those by terms, so more is asked of them.
    return agreement(_graph_by_terms(sample.X, layout), sample) > 1 / 3 or (
        has_embeddings(layout) and agreement(_graph_by_meaning(sample.X, layout), sample) > 0.5
    )


def agreement(graph: Matrix, sample: Sample) -> float:
    """Cohen's kappa between the rows' labels and their neighbours': 0 by chance, and 1 at most."""
    labels = as_columns(sample)
    chance = np.square(labels.mean(axis=0)).sum()
    return float((np.vdot(labels, graph @ labels) / len(sample) - chance) / (1 - chance or 1))


@dataclass(frozen=True)
class _Spreading(Learner):
    inner: Learner
    neighbourhood: Neighbourhood
    shares: Floats

    def fit(self, sample: Sample) -> Predictor:
        return self.inner.fit(sample)

    def prepare(self, sample: Sample) -> Fitter:
        return _SpreadingFitter(sample, self)


class _SpreadingFitter(Fitter):
    """For a sample that ends with the neighbourhood's rows."""

    def __init__(self, sample: Sample, learner: _Spreading) -> None:
        super().__init__(sample)
        self.inner, self.learner = learner.inner.prepare(sample), learner

    def _fit(self, sample: Sample) -> Fit:
        fit, neighbourhood = self.inner.fit(sample.weight, sample.y), self.learner.neighbourhood
        first, present = -neighbourhood.rows.shape[0], class_totals(sample) > 0
        shared = spread(neighbourhood.graph, fit.scores[first:, present])
        # Half the way to the expected shares steadies vague classes, and does not split distinct ones.
        shared += match_shares(shared, as_shares(self.learner.shares[present] + 1e-3)) / 2
        scores = fit.scores.copy()
        scores[first:, present] = shared
        return replace(fit, scores=scores)
