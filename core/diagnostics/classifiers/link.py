"""The last step from a classifier's held-out log-odds to a ratio: a bend where they level off, and a cap."""

import numpy as np
from scipy import optimize

from steelyard.core.arrays import Floats
from steelyard.core.diagnostics.classifiers.logistic import prior_log_odds
from steelyard.core.diagnostics.classifiers.sparse_bayes import Term, fit_terms
from steelyard.core.diagnostics.classifiers.splines import Curves, Knots, KnottedRows, Offered
from steelyard.core.diagnostics.domains import domain_shares
from steelyard.core.independence import effective_size
from steelyard.core.sample import Sample

BEND_COST = 1.5
CORNERS = np.array([-2, -1.3, -0.5, 0, 0.5, 1.3, 1.9, 2.3])
"""Normal scores."""


def fit_bend(logs: Floats, pooled: Sample) -> Curves | None:
    """A rising curve to pass the log ratios through, or None where the evidence is for leaving them.

    A rule such as "keep a row with probability sigmoid(a.x)" has a ceiling, which no sum of terms has.
    """
    axis = Knots.from_sorted(0, np.sort(logs))
    if len(axis.knots) < len(CORNERS):
        return None
    beyond = axis.knots[:, None] - np.interp(CORNERS, axis.scores, axis.knots)
    soft = np.logaddexp(0, 2 * beyond[:, 2:6] / logs.std())
    shapes = axis.curves(np.maximum(beyond[:, 2:], 0), np.minimum(beyond[:, :5], 0), axis.knots, soft)
    ceilings, floors, line, gentle = range(6), range(6, 11), [11], range(12, 16)
    terms = [Term([hinge], 2 * BEND_COST) for hinge in (*ceilings, *floors)] + [Term(line, BEND_COST)]
    terms += [Term(group, BEND_COST) for group in (ceilings, [*ceilings, *floors, *line], [*line, *gentle])]
    base = prior_log_odds(pooled)
    features = Offered(KnottedRows(logs[:, None]), [shapes])
    fit = fit_terms(features, terms, pooled, logs + base, logs + base)
    if not fit.coef.any():
        return None
    bent = axis.knots + shapes.values @ fit.coef + fit.intercept
    return axis.curves(optimize.isotonic_regression(bent, weights=np.gradient(axis.ranks)).x)


def choose_cap(logs: Floats, pooled: Sample) -> float:
    """A ceiling for the held-out log ratios, which both samples are large enough to support."""
    return min(_target_cap(logs, pooled), _source_cap(logs, pooled))


def _source_cap(logs: Floats, pooled: Sample) -> float:
    """Twice the root of n times the mean ratio, after Ionides (2008).

    Otherwise a few stray source rows would stand in for a whole part of the target that the source lacks.
    """
    source = domain_shares(pooled)[0]
    ratio, limit, cap = np.exp(np.minimum(logs, 50)), 2 * np.sqrt(effective_size(source)), np.inf
    for _ in range(10):
        cap = limit * (source @ np.minimum(ratio, cap))
    return float(np.log(cap + 1e-300))


def _target_cap(logs: Floats, pooled: Sample) -> float:
    """The largest log ratio that the target rows bear out, with a factor of 2 to spare.

    A source row of ratio r stands for r m/n target rows that score about as high. The likelihood hardly
    minds when they are missing, so without this one wild value could take nearly all the weight.
    """
    source, target = domain_shares(pooled)
    order = np.argsort(-logs, kind="stable")
    falling, source, target = logs[order], source[order], target[order]
    near = np.searchsorted(-falling, np.log(2) - falling, side="right") - 1
    bound = (target.cumsum()[near] + 1 / np.count_nonzero(target))[source > 0] / source[source > 0].cumsum()
    allowed = np.minimum(falling[source > 0], np.log(bound))
    return float(np.log(bound[0]) if allowed[0] == falling[source > 0][0] else allowed.max())
