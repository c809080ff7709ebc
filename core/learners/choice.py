"""From a trainer's `learner` parameter to a learner."""

from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field, PlainValidator
from sklearn.base import BaseEstimator

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.errors import LimitError
from steelyard.core.learners.base import Learner
from steelyard.core.learners.estimator import Estimator
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.kernel_svm import KernelSvm
from steelyard.core.learners.knn import Knn
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.svm import Svm
from steelyard.core.learners.tree import Forest, Tree
from steelyard.core.method import Size

LearnerName = Literal["linear", "svm", "kernel_svm", "tsvm", "tree", "forest", "gbm", "knn"]

MAX_ROWS = {"kernel_svm": 500_000, "knn": 200_000}
"""Labelled rows. Past these one takes gigabytes for its features, and the other minutes to search."""


def _checked(learner: Any) -> Any:
    if not isinstance(learner, Learner | BaseEstimator) and learner not in get_args(LearnerName):
        raise ValueError(f"choose from {', '.join(get_args(LearnerName))}")
    return learner


LearnerParam: TypeAlias = Annotated[
    LearnerName | Learner | BaseEstimator,
    PlainValidator(_checked, json_schema_input_type=LearnerName),
    Field(description="The model that is fitted to the weighted rows."),
]
"""A name or, in process, a `Learner` or any scikit-learn estimator."""


def make_learner(
    learner: LearnerParam, seed: int = 0, *, unlabelled: Matrix = None, shares: Floats | None = None
) -> Learner:
    """Only `tsvm` uses the `unlabelled` rows and their class `shares`."""
    if not isinstance(learner, str):
        return learner if isinstance(learner, Learner) else Estimator(learner, seed)
    if learner == "tsvm":
        from steelyard.core.learners.tsvm import Tsvm

        return Tsvm(unlabelled=unlabelled, shares=shares, seed=seed)
    return {
        "linear": Linear(),
        "svm": Svm(seed=seed),
        "kernel_svm": KernelSvm(seed=seed),
        "tree": Tree(seed=seed),
        "forest": Forest(seed=seed),
        "gbm": Gbm(seed=seed),
        "knn": Knn(),
    }[learner]


def check_learner(learner: LearnerParam | None, size: Size) -> None:
    """Refuse more labelled rows than the learner can take."""
    rows = size.source_rows + size.labelled_target_rows
    if isinstance(learner, str) and rows > MAX_ROWS.get(learner, rows):
        raise LimitError(
            f"The learner {learner} takes at most {MAX_ROWS[learner]:,} labelled rows and got {rows:,}. "
            "Use gbm or linear, which have no limit."
        )
