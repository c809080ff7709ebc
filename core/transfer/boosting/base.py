"""What the boosting methods share beside the loop."""

from abc import ABC
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from steelyard.core.errors import LimitError
from steelyard.core.learners.base import Learner, class_totals
from steelyard.core.learners.registry import LearnerParam, check_learner
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem, Trainer, has_text, learner_for
from steelyard.core.transfer.boosting.loop import mistakes
from steelyard.core.transfer.unseen import UnseenClassesKept, unseen_notices

WEIGHTS_KIND = "boosting_weight"
MAX_SOURCES = 100

Rounds: TypeAlias = Annotated[int, Field(ge=1, le=1000, description="How many models are fitted in turn.")]
TargetShare: TypeAlias = Annotated[
    Annotated[float, Field(gt=0, lt=1)] | None,
    Field(description="The target's share of the weight in the first round; by default from the sizes."),
]
StopEarly: TypeAlias = Annotated[
    bool | None,
    Field(
        description="Keep only as many rounds as cross-validate best on the target. By default linear "
        "learners do, since they soon chase outliers; the others gain from every round."
    ),
]


class Booster(Trainer, ABC):
    learner: Annotated[
        LearnerParam | None, Field(description="The model of each round: tree, or svm on text.")
    ] = None
    rounds: Rounds = 20

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        check_learner(self.learner, size)

    def base_learner(self, problem: Problem) -> Learner:
        default: LearnerParam = "svm" if has_text(problem) else "tree"
        return learner_for(problem, default if self.learner is None else self.learner, self.seed)

    def check_sources(self, problem: Problem) -> None:
        if len(problem.source_names) > MAX_SOURCES:
            raise LimitError(
                f"{self.name} takes at most {MAX_SOURCES} sources and got {len(problem.source_names)}. "
                "Merge some, or use tradaboost."
            )


def pooled_with_share(problem: Problem, target_share: float | None) -> Sample:
    """Source rows and then target rows, with this share of the weight on the target."""
    pooled, n = problem.pooled(), len(problem.source)
    if target_share is None:
        return pooled
    weight = pooled.weight.copy()
    weight[:n] *= weight[n:].sum() / weight[:n].sum() * (1 - target_share) / target_share
    return pooled.with_weight(weight)


def boost_seen_classes(problem: Problem, learner: Learner, solve: Callable[[Problem], Outcome]) -> Outcome:
    """Leave classes without target labels to the pooled model. Boosting would take them to never occur."""
    is_seen = class_totals(problem.target) > 0
    if is_seen.all():
        return solve(problem)
    source, target, seen = problem.source, problem.target, np.flatnonzero(is_seen)
    pooled = learner.fit(problem.pooled())
    kept = is_seen[source.y]
    if len(seen) < 2 or not source.weight[kept].any():
        error = np.average(mistakes(pooled.scores(target.X), target.y), weights=target.weight)
        share = source.weight.sum() / (source.weight.sum() + target.weight.sum())
        details = {"rounds": [{"error": float(error), "source_share": float(share)}]}
        notices = unseen_notices(problem, "That leaves nothing to boost, so this is the pooled model.")
        return Outcome(pooled, source.weight, WEIGHTS_KIND, details, notices)

    def narrowed(sample: Sample) -> Sample:
        rows = sample.take(is_seen[sample.y])
        return replace(rows, y=np.searchsorted(seen, rows.y), n_classes=len(seen))

    unlabelled = problem.unlabelled
    if unlabelled.shape[0]:
        unlabelled = unlabelled[is_seen[pooled.predict(unlabelled).argmax(axis=1)]]
    classes = [problem.classes[label] for label in seen]
    sources = problem.source_ids[kept], problem.source_names
    outcome = solve(
        Problem(narrowed(source), narrowed(target), unlabelled, *sources, classes, problem.layout)
    )
    weights = None
    if outcome.weights is not None:
        weights = source.weight * (outcome.weights.sum() / source.weight[kept].sum())
        weights[kept] = outcome.weights
    notices = unseen_notices(problem, "Its probability is the pooled model's, with no adaptation.")
    predictor = UnseenClassesKept(outcome.predictor, pooled, np.flatnonzero(~is_seen))
    return replace(outcome, predictor=predictor, weights=weights, notices=notices + outcome.notices)
