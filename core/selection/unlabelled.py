"""Choosing with no target labels: keep the source's blend unless there is evidence for another model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, mean_one
from steelyard.core.learners.base import Learner, Predictor, class_totals
from steelyard.core.learners.gbm import Gbm
from steelyard.core.sample import Sample
from steelyard.core.selection.blending import as_columns, fit_shares, held_out_blend, mix
from steelyard.core.selection.clock import Clock
from steelyard.core.selection.contest import Candidate, clearly_worse
from steelyard.core.selection.ensemble import Ensemble
from steelyard.core.selection.experts import Experts, fit_experts, some_rows
from steelyard.core.selection.importance import estimate_target_loss
from steelyard.core.selection.metrics import METRICS, MetricName, effective_rows, row_losses
from steelyard.core.selection.neighbourhood import FEWEST_ROWS, Neighbourhood
from steelyard.core.selection.verdict import score, unknown
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.shares import as_shares
from steelyard.core.weights.auto import AutoWeights

ASSUMPTION = "the same columns imply the same label in both domains, and the source covers the target"
FEWEST_EFFECTIVE_ROWS = 30
LEAST_KAPPA = 1 / 3
SELF_TRAINED_SHARE = 0.85
"""Self-training is overconfident, which the rest of the blend tempers."""


@dataclass(frozen=True)
class _Choice:
    field: list[Candidate]
    shares: Floats
    held_out: Floats
    """The blend's output on the held-out source rows."""


def choose_without_labels(problem: Problem, metric: MetricName, clock: Clock, seed: int) -> Outcome:
    rng = np.random.default_rng(seed)
    with progress.span(0, 0.5):
        experts = fit_experts(problem.source, seed, clock)
    field = [
        Candidate(
            f"source_{family}", True, 0.02 + experts.share(family), output, lambda fitted=member: fitted
        )  # type: ignore[misc]
        for (family, member), output in zip(experts.members.items(), experts.held_out, strict=True)
    ]
    choice = _Choice(field, experts.shares, mix(experts.shares, experts.held_out))
    validation = experts.validation
    judges = validation.sample.take(validation.judged)

    weights = None
    if problem.unlabelled.shape[0] and clock.allows("importance weights", until=0.6):
        with progress.span(0.5, 0.7):
            weights = AutoWeights(scale=False, seed=seed).fit(
                validation.sample.X, problem.unlabelled, sample_weight=validation.sample.weight
            )
    if weights is None or weights.weights_kind_ == "uniform" or not weights.weights_[validation.judged].any():
        weights, estimate = None, None
        sentence = "Scores are the source's own, since its rows cannot be weighted to stand for the target."
    else:
        judges = judges.with_weight(weights.weights_[validation.judged])
        if np.ptp(weights.raw_weights_) and clock.allows("weighted models", until=0.7):
            progress.report(0.7, "Trying weighted models")
            choice = _try_weighting(choice, problem.source, experts, weights, judges, metric, rng)
        estimate = _estimate(metric, choice.held_out, judges)
        sentence = (
            f"Weighted source rows put the target's {estimate['metric'].replace('_', ' ')} at "
            f"{estimate['value']:.3g}, if {ASSUMPTION}."
        )

    chosen = np.flatnonzero(choice.shares)
    members, shares = [choice.field[index].build() for index in chosen], choice.shares
    candidates = [
        {"name": each.name, **score(metric, each.held_out, judges), "share": float(share), "dropped": False}
        for each, share in zip(choice.field, shares, strict=True)
    ]
    may_adapt = Neighbourhood.suits(problem) and clock.allows("self-training", until=0.75)
    if may_adapt and _neighbours_agree(some_rows(problem.source, 2000, rng)):
        progress.report(0.85, "Self-training")
        source = some_rows(problem.source, 10_000, rng)
        members.append(Neighbourhood.of(problem, rng).self_train(source, as_shares(class_totals(source))))
        chosen, shares = (
            np.append(chosen, len(shares)),
            np.append(shares * (1 - SELF_TRAINED_SHARE), SELF_TRAINED_SHARE),
        )
        candidates.append({"name": "self_trained", "score": None, "interval": None, "dropped": False})
        candidates = [entry | {"share": float(part)} for entry, part in zip(candidates, shares, strict=True)]
        sentence += " The model then learnt from the unlabelled rows, which no score here reflects."

    transfer = unknown(metric, f"With no target labels, whether the source helps is unknown. {sentence}") | {
        "model": score(metric, choice.held_out, judges),
        "estimate": estimate,
        "candidates": candidates,
        "sources": [{"name": name, "usefulness": None, "used": True} for name in problem.source_names],
    }
    return Outcome(Ensemble.of(members, shares[chosen], problem.n_classes), details={"transfer": transfer})


def _try_weighting(
    plain: _Choice,
    source: Sample,
    experts: Experts,
    weights: AutoWeights,
    judges: Sample,
    metric: MetricName,
    rng: np.random.Generator,
) -> _Choice:
    """A blend chosen on the weighted rows, with weighted models in it, if it clearly beats the plain one."""
    validation, loss = experts.validation, METRICS[metric].smooth_loss

    def weighted(name: str, learner: Learner) -> Candidate:
        def build() -> Predictor:
            return learner.fit(source.with_weight(mean_one(source.weight * weights.scorer_.score(source.X))))

        output = validation.held_out(learner, validation.sample.with_weight(weights.weights_))[0]
        return Candidate(name, True, 0.25, output, build)

    field = [
        *plain.field,
        weighted("weighted_linear", experts.linear),
        weighted("weighted_boosted", Gbm(seed=weights.seed)),
    ]
    outputs, prior = np.array([each.held_out for each in field]), np.array([each.prior for each in field])
    if effective_rows(judges.weight, judges.groups) >= FEWEST_EFFECTIVE_ROWS:
        blended = held_out_blend(outputs, judges, prior, loss, judges.folds(5, rng))
        if clearly_worse(
            row_losses(loss, judges.y, plain.held_out), row_losses(loss, judges.y, blended), judges
        ):
            return _Choice(field, fit_shares(outputs, judges, prior, loss), blended)
    return _Choice(field, np.append(plain.shares, [0, 0]), plain.held_out)


def _neighbours_agree(source: Sample) -> bool:
    """The evidence for self-training: in the source, similar rows share a label far more than by chance."""
    if len(source) < FEWEST_ROWS:
        return False
    labels = as_columns(source)
    chance = np.square(labels.mean(axis=0)).sum()
    found = np.vdot(labels, Neighbourhood.among(source.X).graph @ labels) / len(source)
    return bool(found - chance > LEAST_KAPPA * (1 - chance))


def _estimate(metric: MetricName, held_out: Floats, judges: Sample) -> dict[str, Any]:
    loss = METRICS[metric].smooth_loss
    found = estimate_target_loss(row_losses(loss, judges.y, held_out), judges.weight)
    return {
        "metric": loss,
        "value": max(found.dev, 0.0),
        "interval": [max(end, 0.0) for end in found.interval],
        "effective_sample_size": found.effective_sample_size,
        "assumption": ASSUMPTION,
    }
