"""The learners by name, and a trainer's `learner` parameter."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import Field, PlainValidator
from sklearn.base import BaseEstimator

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.errors import LimitError
from steelyard.core.learners import forest, gbm, knn, linear, tree
from steelyard.core.learners.base import Learner
from steelyard.core.learners.estimator import Estimator
from steelyard.core.learners.svm import kernel as kernel_svm
from steelyard.core.learners.svm import linear as svm
from steelyard.core.learners.svm import transductive as tsvm
from steelyard.core.method import Size

LEARNERS: dict[str, Any] = {
    "linear": linear.Linear,
    "svm": svm.Svm,
    "kernel_svm": kernel_svm.KernelSvm,
    "tsvm": tsvm.Tsvm,
    "tree": tree.Tree,
    "forest": forest.Forest,
    "gbm": gbm.Gbm,
    "knn": knn.Knn,
}

if TYPE_CHECKING:
    LearnerName: TypeAlias = str
else:
    LearnerName = Literal[tuple(LEARNERS)]


def _checked(learner: Any) -> Any:
    if not isinstance(learner, Learner | BaseEstimator) and learner not in list(LEARNERS):
        raise ValueError(f"choose from {', '.join(LEARNERS)}")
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
    """A named learner gets whichever of `seed`, `unlabelled` and its class `shares` it has fields for."""
    if not isinstance(learner, str):
        return learner if isinstance(learner, Learner) else Estimator(learner, seed)
    kind, offered = LEARNERS[learner], {"seed": seed, "unlabelled": unlabelled, "shares": shares}
    made: Learner = kind(**{each.name: offered[each.name] for each in fields(kind) if each.name in offered})
    return made


def check_learner(learner: LearnerParam | None, size: Size) -> None:
    """Refuse more labelled rows than the learner can take."""
    rows = size.source_rows + size.labelled_target_rows
    if isinstance(learner, str) and rows > (most := LEARNERS[learner].max_rows):
        raise LimitError(
            f"The learner {learner} takes at most {most:,} labelled rows and got {rows:,}. "
            "Use gbm or linear, which have no limit."
        )
