"""Classes that no target label shows. A few labels easily miss a class, so its absence proves little."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, subsample
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.storable import storable

if TYPE_CHECKING:
    from steelyard.core.transfer.base import Problem

PROBE_ROWS, FEWEST_UNLABELLED = 2000, 50
STANDARD_ERRORS = 1.5
"""How much more the unlabelled rows must look like the unseen classes than the labelled rows do."""
SHARE_OF_SOURCE = 0.4
"""Without unlabelled rows: labelled rows that look less like those classes than this avoided them."""


@storable("keeps_unseen_classes")
@dataclass(frozen=True)
class UnseenClassesKept(Predictor):
    """`source` gives the probabilities of the `unseen` classes, and `inner` divides the rest."""

    inner: Predictor
    """It has a column for every class, or only for those seen."""
    source: Predictor
    unseen: Ints
    seen: Ints | None = None
    """Files of format 1 list these instead."""

    def predict(self, X: Matrix) -> Floats:
        source = self.source.predict(X)
        seen = np.delete(np.arange(source.shape[1]), self.unseen) if self.seen is None else self.seen
        return divide_seen(self.inner.predict(X), source, seen)

    def for_serving(self) -> Predictor:
        return replace(self, inner=self.inner.for_serving())


def divide_seen(inner: Floats, source: Floats, seen: Ints) -> Floats:
    """The probabilities `source`, with their total for the `seen` classes divided as `inner` has it."""
    if inner.shape[1] > len(seen):
        inner = inner[:, seen] + 1e-12
        inner /= inner.sum(axis=1, keepdims=True)
    output = source.astype(np.float64)
    output[:, seen] = output[:, seen].sum(axis=1, keepdims=True) * inner
    return output


def unseen_classes(problem: "Problem") -> Ints:
    """None in regression."""
    return np.flatnonzero(class_totals(problem.target) == 0) if problem.n_classes else np.zeros(0, int)


def unseen_notices(
    problem: "Problem", consequence: str, code: str = "class_without_target_labels"
) -> list[Notice]:
    unseen = [repr(problem.classes[label]) for label in unseen_classes(problem)]
    names = ", ".join(unseen[:10]) + (f" and {len(unseen) - 10} more" if len(unseen) > 10 else "")
    return [Notice(code, f"No labelled target row has the class {names}. {consequence}")] if unseen else []


def keep_unseen_classes(
    model: Predictor, source_model: Predictor, problem: "Problem", rng: np.random.Generator
) -> tuple[Predictor, list[Notice]]:
    """Leave unseen classes to the source's model, unless they seem to be gone from the target."""
    unseen = unseen_classes(problem)
    if not len(unseen):
        return model, []

    def chances(X: Matrix) -> Floats:
        total: Floats = source_model.predict(subsample(X, PROBE_ROWS, rng))[:, unseen].sum(axis=1)
        return total

    labelled = chances(problem.target.X)
    if problem.unlabelled.shape[0] >= FEWEST_UNLABELLED:
        # If the other rows look no more like these classes, the labels are a fair sample and already speak.
        others = chances(problem.unlabelled)
        passed_over = others.mean() - labelled.mean() > STANDARD_ERRORS * others.std() / len(labelled) ** 0.5
    else:
        in_source = class_totals(problem.source)
        passed_over = labelled.mean() < SHARE_OF_SOURCE * in_source[unseen].sum() / in_source.sum()
    treatment = "The source's model is left to find it." if passed_over else "It is taken to be rare there."
    notices = unseen_notices(problem, treatment, "class_missing_in_target")
    return UnseenClassesKept(model, source_model, unseen) if passed_over else model, notices
