"""Jiang and Zhai (2007), "Instance weighting for domain adaptation in NLP"."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.arrays import Floats
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.learners.calibration import fit_slope
from steelyard.core.learners.linear import Linear, LinearPredictor
from steelyard.core.learners.self_training import SelfTrained, self_train
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem, Trainer, has_text
from steelyard.core.transfer.joint.tuning import TUNED, Setting, grid, options, tune, unseen_class_notices
from steelyard.core.transfer.shares import target_shares
from steelyard.core.transfer.weighted import (
    GIVEN,
    WeightsParam,
    WeightsParams,
    check_estimator,
    make_estimator,
    weigh_source,
)

TOLERANCE = 1e-4
USUAL_UNLABELLED_SHARE = 0.6


class JiangZhai(Trainer, name="jiang_zhai"):
    """Logistic regression on pruned source rows, labelled target rows and self-labelled target rows."""

    tasks = ("classification",)

    target_share: Annotated[
        float | None,
        Field(ge=0, le=1, description="The target's share of the labelled rows' weight." + TUNED),
    ] = None
    prune: Annotated[
        float | None,
        Field(
            ge=0,
            le=1,
            description="Of the source rows that a target-only model gets wrong, the share to drop, "
            "surest mistakes first." + TUNED,
        ),
    ] = None
    unlabelled_share: Annotated[
        float | None, Field(ge=0, le=0.99, description="The self-labelled rows' share of all weight." + TUNED)
    ] = None
    rounds: Annotated[int, Field(ge=1, le=100, description="Rounds of self-training.")] = 12
    weights: Annotated[
        WeightsParam,
        Field(description="A weights method to correct p(x), or `given` for the rows' own weights."),
    ] = GIVEN
    weights_params: WeightsParams = None
    variance: Annotated[
        float | None,
        Field(
            gt=0, le=1e12, description="Of the coefficients' prior, before self-training; by default n + m."
        ),
    ] = None

    def check_combination(self) -> None:
        super().check_combination()
        make_estimator(self.weights, self.weights_params, self.seed)

    def check_size(self, size: Size) -> None:
        check_estimator(make_estimator(self.weights, self.weights_params, self.seed), size)

    def solve(self, problem: Problem) -> Outcome:
        n, m = len(problem.source), len(problem.target)
        with progress.span(0, 0.1):
            ratio = weigh_source(problem, make_estimator(self.weights, self.weights_params, self.seed))
        rows = problem.pooled()
        fitter = Linear(tolerance=TOLERANCE).prepare(rows)

        def weigh(setting: Setting, target_weight: Floats) -> Floats:
            kept = unpruned(problem.source, problem.target.with_weight(target_weight), setting["prune"])
            return mix(ratio.values * kept, target_weight, setting["target_share"]) * (self.variance or n + m)

        with progress.span(0.1, 0.3):
            choice = tune(
                problem.target,
                self._settings(problem),
                lambda setting, weight: fitter.fit(weigh(setting, weight)).scores[n:],
                self.seed,
            )

        def scores(setting: Setting, weight: Floats) -> Floats:
            labelled = rows.with_weight(weigh(choice.setting, weight))
            fold = replace(problem, target=problem.target.with_weight(weight))
            return self._self_train(fold, labelled, setting["unlabelled_share"]).predictor.scores(
                fold.target.X
            )

        share, trials = 0.0, choice.trials
        if problem.unlabelled.shape[0]:
            # Text falls into clusters by class, which self-training finds. A table's classes seldom do.
            shares = [USUAL_UNLABELLED_SHARE, 0.0] if has_text(problem) else [0.0, USUAL_UNLABELLED_SHARE]
            with progress.span(0.3, 0.8):
                guessing = tune(
                    problem.target, grid(unlabelled_share=(self.unlabelled_share, shares)), scores, self.seed
                )
            share, trials = guessing.setting["unlabelled_share"], trials + guessing.trials
        labelled = rows.with_weight(weigh(choice.setting, problem.target.weight))
        with progress.span(0.8, 1):
            predictor = (
                self._calibrate(problem, labelled, self._self_train(problem, labelled, share))
                if share
                else Linear().fit(labelled)
            )
        kept = unpruned(problem.source, problem.target, choice.setting["prune"])
        details = {
            **choice.setting,
            "unlabelled_share": share,
            "tuning": trials,
            "pruned_rows": int(n - kept.sum()),
            "weights": ratio.details,
        }
        return Outcome(
            predictor,
            kept * ratio.values,
            "instance_weight",
            details,
            [*ratio.notices, *unseen_class_notices(problem)],
            row_values={"kept": kept, "ratio": ratio.values},
        )

    def _settings(self, problem: Problem) -> list[Setting]:
        pooled = len(problem.target) / (len(problem.source) + len(problem.target))
        between = float(np.sqrt(pooled / 2))
        return grid(
            target_share=(self.target_share, options(problem, [between, pooled], [0.5, 0.9])),
            prune=(self.prune, options(problem, [0.0], [1.0])),
        )

    def _self_train(self, problem: Problem, rows: Sample, share: float) -> SelfTrained:
        return self_train(
            Linear(tolerance=1e-3),
            rows,
            problem.unlabelled,
            target_shares(problem.source, problem.target),
            rounds=self.rounds if share else 0,
            balance=share / (1 - share),
        )

    def _calibrate(self, problem: Problem, rows: Sample, trained: SelfTrained) -> Predictor:
        """A model that has learnt from its own guesses is too sure of them, so true labels rescale it."""
        n, weight = len(problem.source), trained.fitter.sample.weight
        usual = fit_slope(trained.predictor.scores(rows.X), rows.y, rows.weight)

        def scores(_: Setting, target_weight: Floats) -> Floats:
            kept = np.r_[np.ones(n), target_weight > 0, np.ones(len(weight) - len(rows))]
            return trained.fitter.fit(weight * kept).scores[n : len(rows)]

        assert isinstance(trained.predictor, LinearPredictor)
        return trained.predictor.rescaled(
            tune(problem.target, [{}], scores, self.seed, usual_slope=usual).slope
        )


def mix(source_weight: Floats, target_weight: Floats, target_share: float) -> Floats:
    """Weights that sum to 1, the target's to its share. A side without any weight leaves all to the other."""
    if not (source_weight.any() and target_weight.any()):
        target_share = float(target_weight.any())
    sides = (source_weight, 1 - target_share), (target_weight, target_share)
    return np.concatenate([weight * (share / (weight.sum() or 1)) for weight, share in sides])


def unpruned(source: Sample, target: Sample, share: float) -> Floats:
    """0 for this share of the source rows that a target-only model contradicts, and 1 for the rest."""
    kept, totals = np.ones(len(source)), class_totals(target)
    # A model that has never seen a class would condemn all of its rows.
    if not share or (totals == 0)[source.y].any():
        return kept
    # Without even classes, a few rows under a ridge would call everything by the commonest class.
    even = target.weight * totals.mean() / np.maximum(totals[target.y], 1e-300)
    output = Linear(tolerance=TOLERANCE).fit(target.with_weight(even)).predict(source.X)
    wrong = np.flatnonzero(output.argmax(axis=1) != source.y)
    surest = wrong[np.argsort(-output[wrong].max(axis=1), kind="stable")]
    kept[surest[: round(share * len(wrong))]] = 0
    return kept
