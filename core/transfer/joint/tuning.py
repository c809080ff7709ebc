"""Trading the source's loss against the target's on held-out rows, of which there may be only a handful."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
from scipy import special

from steelyard.core import progress
from steelyard.core.arrays import Floats
from steelyard.core.errors import Notice
from steelyard.core.learners.base import held_out_scores
from steelyard.core.learners.calibration import fit_slope, softmax
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import effective_rows, mean_of
from steelyard.core.selection.metrics import row_losses
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.unseen import unseen_classes, unseen_notices

Setting = dict[str, Any]

FEWEST_ROWS = 4
"""With fewer, holding one out changes the problem too much to say anything about it."""
FOLDS = 5
CHANCE = 0.2
"""Roughly how often a setting that is no better displaces the default."""
T = TypeVar("T")

TUNED = " Tuned on the labelled target rows if left out."


@dataclass(frozen=True)
class Choice:
    setting: Setting
    trials: list[dict[str, Any]]
    """Each setting tried, with its held-out loss."""
    slope: float = 1.0
    """The factor that calibrates the chosen setting's scores."""

    @property
    def details(self) -> dict[str, Any]:
        return {**self.setting, "tuning": self.trials}


def grid(**axes: tuple[Any, Sequence[Any]]) -> list[Setting]:
    """All combinations. An axis is (the user's value or None, the values to try with the default first)."""
    values = [dict.fromkeys(options if given is None else [given]) for given, options in axes.values()]
    return [dict(zip(axes, combination, strict=True)) for combination in product(*values)]


def choose(rows: Sample, settings: Sequence[Setting], outputs: Sequence[Floats]) -> tuple[int, list[Setting]]:
    """The index of the best setting, given each one's held-out predictions for `rows`, and the trials.

    The first is the default. Another replaces it only if a paired t-test finds it better, in Brier score
    or squared error; among several such, the one whose gain has the highest lower bound.
    """
    losses = [row_losses("brier" if rows.n_classes else "mse", rows.y, output) for output in outputs]
    trials = [
        {**setting, "loss": mean_of(loss, rows.weight).value}
        for setting, loss in zip(settings, losses, strict=True)
    ]
    count = effective_rows(rows.weight, rows.groups)
    if round(count) < FEWEST_ROWS or len(settings) == 1:
        return 0, trials
    # Neighbouring settings err together, so they count as fewer tests than their number.
    t = special.stdtrit(count - 1, 1 - CHANCE / np.sqrt(len(settings)))
    gains = [mean_of(losses[0] - loss, rows.weight) for loss in losses]
    return int(np.argmax([gain.value - t * gain.standard_error(rows.groups) for gain in gains])), trials


def tune(
    rows: Sample,
    settings: Sequence[Setting],
    scores: Callable[[Setting, Floats], Floats],
    seed: int,
    *,
    usual_slope: float | None = None,
) -> Choice:
    """Cross-validate on `rows`. `scores` fits with a setting and these weights for `rows`, and scores them.

    Held-out rows get weight 0, so the fit can start from the last one. With `usual_slope` the scores are
    taken to be margins, and are calibrated.
    """
    slope_wanted = usual_slope if rows.n_classes else None
    if np.count_nonzero(rows.weight) < FEWEST_ROWS or (len(settings) == 1 and slope_wanted is None):
        return Choice(settings[0], [], slope_wanted or 1.0)
    folds = UnitFolds().folds(rows, FOLDS, np.random.default_rng(seed))
    slopes, outputs = [], []
    for done, setting in enumerate(settings):
        progress.report(done / len(settings), "tuning")
        with progress.listen(lambda fraction, stage: None):
            held_out = held_out_scores(partial(scores, setting), rows, folds)
        slopes.append(fit_slope(held_out, rows.y, rows.weight, prior=slope_wanted) if slope_wanted else 1.0)
        outputs.append(softmax(held_out * slopes[-1]) if rows.n_classes else held_out)
    best, trials = choose(rows, settings, outputs)
    return Choice(settings[best], trials, slopes[best])


def lacks_a_class(problem: Problem) -> bool:
    """Whether some class has no labelled target row."""
    return len(unseen_classes(problem)) > 0


def unseen_class_notices(problem: Problem) -> list[Notice]:
    if not len(problem.target):
        return []
    return unseen_notices(problem, "It is learnt from the source alone, so the source was not tuned down.")


def options(problem: Problem, cautious: list[T], bold: list[T]) -> list[T]:
    """Values to tune over, the default first. The `bold` ones lean on the target's labels.

    Where those lack a class, held-out rows reward forgetting it, so only the `cautious` ones are tried.
    """
    return cautious if lacks_a_class(problem) else [*cautious, *bold]
