"""Class priors by expectation-maximisation: Saerens, Latinne and Decaestecker, Neural Computation 2002."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.errors import Notice
from steelyard.core.weights.label_shift.base import LabelShiftEstimator, Posteriors

TOLERANCE = 1e-8
MAX_STEPS = 10_000


class EM(LabelShiftEstimator, name="em"):
    """Label shift: the class shares under which a calibrated classifier makes the target most likely."""

    def class_ratios(self, posteriors: Posteriors) -> tuple[Floats, dict[str, Any], list[Notice]]:
        steps = list(prior_steps(posteriors.target, posteriors.priors, posteriors.target_weight))
        message = "The features say little about the label, so the target's class shares are uncertain."
        notices = [Notice("not_converged", message)] if len(steps) == MAX_STEPS else []
        # A sample cannot show a share smaller than half of one row.
        shares = np.maximum(steps[-1], np.minimum(posteriors.priors, 0.5 / posteriors.sizes[1]))
        return shares / shares.sum() / posteriors.priors, {"steps": len(steps)}, notices


def prior_steps(probabilities: Floats, source_priors: Floats, weight: Floats) -> Iterator[Floats]:
    """The target's class shares after each step, until they settle."""
    likelihoods, share, priors = probabilities / source_priors, weight / weight.sum(), source_priors
    for _ in range(MAX_STEPS):
        previous, priors = priors, priors * ((share / (likelihoods @ priors)) @ likelihoods)
        yield priors
        if np.abs(priors - previous).max() < TOLERANCE:
            return
