"""Shares for a blend of candidates, from their held-out predictions and a prior.

This is stacking (Breiman 1996) with a Kullback-Leibler pull toward the prior. Forty labels barely move the
shares, where picking a winner would follow their noise. Thousands decide them alone, and so does a clear gap.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy
from scipy import special

from steelyard.core.arrays import Floats, Ints
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, out_of_fold
from steelyard.core.selection.intervals import by_group, effective_rows, mean_of
from steelyard.core.selection.metrics import SMALLEST_PROBABILITY, LossName, row_losses

EVIDENCE = 0.25  # a row's log likelihood against the prior; held-out losses are noisy and share their fits
SMALLEST_SHARE = 0.03  # a member with less would cost more to serve than it adds
CLEARLY, FEWEST_UNITS = 2, 4  # the standard errors of a clear gap, and the rows or groups that can show one


def mix(shares: Floats, outputs: Floats) -> Floats:
    """The blend of `outputs`, which has one entry per candidate."""
    rest = outputs.shape[1:]
    mixed: Floats = shares @ outputs.reshape(len(outputs), math.prod(rest))
    return mixed.reshape(shares.shape[:-1] + rest)


def as_columns(sample: Sample) -> Floats:
    """The labels as a perfect predictor would give them, with regression values as one column."""
    return np.eye(sample.n_classes)[sample.y] if sample.n_classes else sample.y[:, None]


def centred(output: Floats, sample: Sample) -> Floats:
    """An output as columns, less their means, so that a different base rate is not held against it."""
    columns = output.reshape(len(sample), -1)
    return columns - np.average(columns, axis=0, weights=sample.weight)


def rows_of_evidence(sample: Sample) -> float:
    """A group's rows are neither independent nor mere copies, so this lies between rows and groups."""
    return float((effective_rows(sample.weight) * effective_rows(sample.weight, sample.groups)) ** 0.5)


def fit_shares(
    outputs: Floats, prior: Floats, sample: Sample, loss: LossName, max_rows: float = np.inf
) -> Floats:
    """The shares that minimise rows x log(loss) / 2 + KL(shares, prior), counting at most `max_rows`."""
    rows = min(rows_of_evidence(sample), max_rows)
    mean_loss = _mean_loss(outputs, sample, loss)
    # A few rows that are all classified right do not make the loss 0.
    floor = (1 if loss == "log_loss" else 0.5) / rows if sample.n_classes else 1e-300
    # A candidate so far off that the smallest share of it would double the loss swamps the others' gradients.
    alone = np.array([mean_loss(only)[0] for only in np.eye(len(prior))])
    if not (near := ~(alone * SMALLEST_SHARE**2 > alone.min() + floor)).all():
        shares: Floats = np.zeros(len(prior))
        shares[near] = fit_shares(outputs[near], prior[near], sample, loss, max_rows)
        return shares
    counted = min(rows * _clarity(outputs, prior, sample, loss), max_rows)
    log_prior, strength = np.log(prior / prior.sum()), EVIDENCE * counted / (1 if loss == "mae" else 2)

    def objective(logits: Floats) -> tuple[float, Floats]:
        log_shares = logits - np.logaddexp.reduce(logits)
        shares, surprise = np.exp(log_shares), log_shares - log_prior
        value, slope = mean_loss(shares)
        slope = strength * slope / (value + floor) + surprise
        return strength * np.log(value + floor) + shares @ surprise, shares * (slope - shares @ slope)

    # Bounds keep a share from sinking so low that its gradient can no longer bring it back.
    found = scipy.optimize.minimize(
        objective, log_prior, jac=True, method="L-BFGS-B", bounds=[(-12, 3)] * len(prior), tol=1e-7
    )
    shares = special.softmax(found.x)
    shares[shares < min(SMALLEST_SHARE, shares.max())] = 0
    shares /= shares.sum()
    return shares


def held_out_blend(
    outputs: Floats, prior: Floats, sample: Sample, loss: LossName, folds: list[Fold]
) -> Floats:
    """Each row's blend under shares that were fitted without it, so that its score pays for the selection."""

    def predict(kept: Ints, held_out: Ints) -> Floats:
        return mix(fit_shares(outputs[:, kept], prior, sample.take(kept), loss), outputs[:, held_out])

    return out_of_fold(folds, predict, mix(prior / prior.sum(), outputs))


def clearly_worse(losses: Floats, rival: Floats, sample: Sample) -> bool:
    gap = mean_of(losses - rival, sample.weight)
    units = len(by_group(sample.weight, sample.groups))
    return units >= FEWEST_UNITS and gap.value > CLEARLY * gap.standard_error(sample.groups)


def _clarity(outputs: Floats, prior: Floats, sample: Sample, loss: LossName) -> float:
    """How many times a row counts. The prior guards against noise, so it yields to a gap that is clear."""
    units = effective_rows(sample.weight, sample.groups)
    if units < FEWEST_UNITS:
        return 1
    gaps = row_losses(loss, sample.y, mix(prior / prior.sum(), outputs)) - row_losses(loss, sample.y, outputs)
    gap = mean_of(gaps[(gaps @ sample.weight).argmax()], sample.weight)
    errors = gap.value / (gap.standard_error(sample.groups) or np.inf)
    # A few rows understate their own spread.
    return float(min(1 + 3 * max(errors * units / (units + 10) - 1, 0) ** 2, 10))


def _mean_loss(outputs: Floats, sample: Sample, loss: LossName) -> Callable[[Floats], tuple[float, Floats]]:
    """The blend's loss and its gradient, as a function of the shares."""
    weight = sample.weight / sample.weight.sum()
    if loss == "log_loss":
        given = np.maximum(outputs[:, np.arange(len(sample)), sample.y], SMALLEST_PROBABILITY)
        return lambda shares: (-weight @ np.log(shares @ given), -given @ (weight / (shares @ given)))
    misses = outputs.reshape(len(outputs), len(sample), -1) - as_columns(sample)
    if loss == "mae":
        scaled = misses[..., 0] * weight
        return lambda shares: (np.abs(shares @ scaled).sum(), scaled @ np.sign(shares @ scaled))
    scaled = (misses * np.sqrt(weight)[:, None]).reshape(len(outputs), -1)
    gram = scaled @ scaled.T
    return lambda shares: (max(shares @ gram @ shares, 0), 2 * gram @ shares)
