"""What a candidate declares, and the rows that it is given to learn from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic

from typing_extensions import TypeVar

from steelyard.core.auto.priors import Hypothesis
from steelyard.core.auto.source.models import SourceModels
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Predictor
from steelyard.core.threads import once
from steelyard.core.transfer.base import Problem, Trainer

T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    """What one fit may see. In a fold, the held-out rows are in none of it."""

    problem: Problem
    """With only the sources that its labels trust."""
    models: SourceModels
    label_count: int
    """Of the whole target, so that every fold makes the same kind of model."""
    cache: dict[Any, Any] = field(default_factory=dict)

    def shared(self, work: Callable[["Rows", int], T], seed: int, by: Hashable = None) -> T:
        """`work(self, seed)`, done once for all the folds that have the same `by`.

        It must not read what sets those folds apart, such as the labels that they hold out.
        """
        return once(self.cache, (work, by), lambda: work(self, seed))


Seen = TypeVar("Seen", default=Rows)
"""What a fit may see. For a target ahead in time, that is a `Past`."""


class Cost(IntEnum):
    """Cheaper candidates run first, so a time limit leaves out the dearest."""

    FREE = 0
    """It reuses the source's models, and runs whatever the time."""
    LIGHT = 1
    MIDDLING = 2
    HEAVY = 3


def has_labels(rows: Any) -> bool:
    return bool(rows.label_count)


@dataclass(frozen=True)
class Candidate(Generic[Seen]):
    name: str
    fit: Callable[[Seen, int], Predictor]
    """Of the rows and a seed alone."""
    prior: float | Callable[[Seen, int], float]
    """0 keeps it out."""
    cost: Cost
    suits: Callable[[Seen], bool] = has_labels
    """It enters only if this holds for the whole and for every fold."""
    uses_source: bool = True
    corrections: Callable[[bool], list[Hypothesis]] | None = None
    """Under these hypotheses, for classes or not, the fitted model is corrected on the target's labels."""
    is_judged: bool = True
    """If not, held-out rows cannot show its worth, and its prior is its share of the served blend."""


def from_trainer(
    trainer: Trainer, prior: float, cost: Cost = Cost.HEAVY, *, uses_source: bool = True
) -> Candidate:
    """A trainer as a candidate, wherever it accepts the task and the size."""

    def suits(rows: Rows) -> bool:
        try:
            trainer.check_size(rows.problem.size)
        except InputError:
            return False
        return ("classification" if rows.problem.n_classes else "regression") in trainer.tasks

    def fit(rows: Rows, seed: int) -> Predictor:
        return type(trainer)(**trainer.get_params(deep=False) | {"seed": seed}).solve(rows.problem).predictor

    return Candidate(trainer.name, fit, prior, cost, suits, uses_source)
