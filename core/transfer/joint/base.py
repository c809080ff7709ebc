"""What the trainers that trade the source's loss against the target's have in common."""

from typing import TypeVar

import numpy as np

from steelyard.core.errors import Notice
from steelyard.core.learners.base import Fit, class_totals
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.transfer.base import Problem

T = TypeVar("T")

TUNED = " Tuned on the labelled target rows if left out."


def unseen_classes(problem: Problem) -> list[object]:
    """The classes that the source has and the labelled target rows lack."""
    if not problem.n_classes:
        return []
    unseen = (class_totals(problem.target) == 0) & (class_totals(problem.source) > 0)
    return [problem.classes[k] for k in np.flatnonzero(unseen)]


def unseen_class_notices(problem: Problem) -> list[Notice]:
    unseen = unseen_classes(problem)
    if not unseen or not len(problem.target):
        return []
    message = (
        f"No labelled target row has the class {', '.join(map(repr, unseen))}. It is learnt from the source "
        "alone, so the source was not tuned down."
    )
    return [Notice("class_without_target_labels", message)]


def options(problem: Problem, cautious: list[T], bold: list[T]) -> list[T]:
    """Values to tune over, the default first. The `bold` ones lean on the target's labels.

    Where those lack a class, held-out rows reward forgetting it, so only the `cautious` ones are tried.
    """
    return cautious if unseen_classes(problem) else [*cautious, *bold]


def linear_predictor(fit: Fit) -> LinearPredictor:
    assert isinstance(fit.predictor, LinearPredictor)
    return fit.predictor
