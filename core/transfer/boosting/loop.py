"""The loop that every boosting method runs. A method supplies the rule and the source of models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.base import Fit, Predictor
from steelyard.core.sample import Sample
from steelyard.core.transfer.boosting.ensembles import elect


@dataclass(frozen=True)
class Judgement:
    """A rule's judgement of one model."""

    error: float
    vote: float
    last: bool = False


@dataclass(frozen=True, kw_only=True)
class Round(Judgement):
    predictor: Predictor
    source_share: float
    """Of the weight, when the model was fitted."""


class WeightUpdate(ABC):
    """The weights of a sample whose first `n_source` rows are the source, and how a model changes them."""

    def __init__(self, sample: Sample, n_source: int) -> None:
        self.sample, self.n_source = sample, n_source
        self.source, self.target = slice(n_source), slice(n_source, None)
        # A hundred rounds can drive two weights further apart than floats reach.
        with np.errstate(divide="ignore"):
            self.log_weight = np.log(sample.weight)

    def costs(self) -> Floats:
        """What the learner is given: the weights, with mean 1 over the rows that have any.

        In regression their sum is the effective number of rows instead. Weight gathers on the noisiest rows
        there, and one of them must not pass for dozens, enough to fill a leaf or outweigh a penalty.
        """
        shares = self.shares()
        shares *= np.count_nonzero(self.sample.weight) if self.sample.n_classes else 1 / (shares @ shares)
        return shares

    def shares(self, rows: slice = slice(None)) -> Floats:
        """The weights of these rows, with sum 1."""
        weight: Floats = np.exp(self.log_weight[rows] - self.log_weight[rows].max())
        weight /= weight.sum()
        return weight

    def log_total(self, rows: slice) -> float:
        logs = self.log_weight[rows]
        top = logs.max(initial=-np.inf)
        return float(top + np.log(np.exp(logs - top).sum())) if top > -np.inf else -np.inf

    @abstractmethod
    def update(self, fit: Fit) -> Judgement:
        """Judge the round's model and reweigh the rows."""

    @abstractmethod
    def combine(self, rounds: list[Round]) -> Predictor: ...


class VotingRule(WeightUpdate):
    def combine(self, rounds: list[Round]) -> Predictor:
        return elect([round_.predictor for round_ in rounds], self.votes(rounds), self.sample.n_classes)

    @abstractmethod
    def votes(self, rounds: list[Round]) -> Floats:
        """Each round's say in the answer. They are never all 0."""


def boost(rule: WeightUpdate, propose: Callable[[Floats], Fit], count: int) -> list[Round]:
    """Run up to `count` rounds. `propose` gives a model for the rule's costs."""
    rounds = []
    for done in range(count):
        progress.report(done / count, "boosting")
        costs = rule.costs()
        fit = propose(costs)
        step = rule.update(fit)
        share = float(costs[rule.source].sum() / costs.sum())
        rounds.append(Round(**vars(step), predictor=fit.predictor, source_share=share))
        if step.last:
            break
    return rounds


def curve(rounds: list[Round]) -> list[dict[str, float]]:
    """The rounds as a report shows them."""
    return [{"error": round_.error, "source_share": round_.source_share} for round_ in rounds]


def last_alone(rounds: list[Round]) -> Floats:
    """Votes for the last round only."""
    return np.append(np.zeros(len(rounds) - 1), 1)


def mistakes(scores: Floats, y: Ints) -> Floats:
    """1 where the highest score is not the row's class, and 0 where it is."""
    # argmax is slow along a short axis.
    chosen = scores[:, 1] > scores[:, 0] if scores.shape[1] == 2 else scores.argmax(axis=1)
    wrong: Floats = (chosen != y).astype(np.float64)
    return wrong


def vote_for(error: float, n_classes: int) -> float:
    """ln(1 / beta), with the term of SAMME (Zhu et al. 2009) past two classes; 0 at chance or worse."""
    others = max(n_classes - 1, 1)
    return float(np.log((1 - error) * others / error)) if error < others / (others + 1) - 1e-12 else 0.0


def source_rate(n_source: int, rounds: int) -> float:
    """-ln(beta) for the source: what the logarithm of a wrong source row's weight loses in a round."""
    return float(np.log1p(np.sqrt(2 * np.log(max(n_source, 1)) / rounds)))
