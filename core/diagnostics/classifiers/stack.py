"""Cross-fitted domain classifiers, combined in log-odds by shares fitted on their held-out scores.

The last step to a ratio is a bend where those log-odds level off, and a cap.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.diagnostics.classifiers.logistic import (
    LogRatio,
    log_loss,
    prior_log_odds,
    residual_and_curvature,
)
from steelyard.core.diagnostics.classifiers.sparse_bayes import PriorTerm, fit_terms
from steelyard.core.diagnostics.classifiers.splines import Curves, Knots, KnottedRows, Offered
from steelyard.core.diagnostics.domains import domain_shares, splits
from steelyard.core.diagnostics.held_out import domain_auc
from steelyard.core.independence import effective_size
from steelyard.core.sample import Sample
from steelyard.core.storable import storable
from steelyard.core.threads import side_by_side

MAX_LOG_ODDS = float(np.log(1e6 - 1))
"""A probability is kept within 1e-6 of 0 and 1."""
MIN_GAIN = 3.0
"""The held-out log-likelihood, in nats, by which a stack must beat equal weights."""
ROWS_TO_RACE, PLAIN_GAIN = 3000, 50.0
"""A fold needs so many rows, and the stack this gain on them, before it may drop a member."""

Member = Callable[[Sample], LogRatio]
BEND_COST = 1.5
CORNERS = np.array([-2, -1.3, -0.5, 0, 0.5, 1.3, 1.9, 2.3])
"""Normal scores."""


@storable("mean_log_ratio")
@dataclass(frozen=True)
class MeanLogRatio(LogRatio):
    parts: list[LogRatio]

    def __call__(self, X: Matrix) -> Floats:
        return sum((part(X) for part in self.parts), np.zeros(X.shape[0])) / len(self.parts)


@storable("stacked_ratio")
@dataclass(frozen=True)
class StackedRatio:
    members: list[LogRatio]
    shares: Floats
    intercept: float
    prior_log_odds: float
    bend: Curves | None = None
    cap: float = MAX_LOG_ODDS

    def log_ratio(self, X: Matrix) -> Floats:
        total = np.full(X.shape[0], self.intercept)
        for member, share in zip(self.members, self.shares, strict=True):
            total += share * member(X)
        return total

    def bent(self, logs: Floats) -> Floats:
        return logs if self.bend is None else self.bend.combine(KnottedRows(logs[:, None]), np.ones(1))

    def from_logs(self, logs: Floats) -> Floats:
        log_odds = np.minimum(self.bent(logs), self.cap) + self.prior_log_odds
        return np.exp(np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS) - self.prior_log_odds)

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return self.from_logs(self.log_ratio(X))


@dataclass(frozen=True)
class CrossFit:
    model: LogRatio
    """The mean of the folds' models."""
    held_out: Floats


class _Folds:
    """Members' models and held-out scores, each fitted when it is first asked for."""

    def __init__(self, pooled: Sample, fold: Ints) -> None:
        self.pooled, self.folds = pooled, splits(fold)
        self.done: dict[tuple[Member, int], tuple[LogRatio, Floats]] = {}

    def fit(self, wanted: Iterable[tuple[Member, int]]) -> None:
        new = [each for each in wanted if each not in self.done]
        tasks = [partial(self._fit, *each) for each in new]
        self.done |= zip(new, side_by_side(tasks, "fitting the domain classifiers"), strict=True)

    def cross_fit(self, members: Collection[Member]) -> list[CrossFit]:
        every = range(len(self.folds))
        self.fit(product(members, every))
        places = np.argsort(np.concatenate([held_out for _, held_out in self.folds]))
        parts = (zip(*(self.done[member, at] for at in every), strict=True) for member in members)
        return [
            CrossFit(MeanLogRatio(list(models)), np.concatenate(outputs, dtype=np.float64)[places])
            for models, outputs in parts
        ]

    def _fit(self, member: Member, at: int) -> tuple[LogRatio, Floats]:
        kept, held_out = self.folds[at]
        model = member(self.pooled.take(kept))
        return model, model(self.pooled.X[held_out])


def cross_fit(members: Collection[Member], pooled: Sample, fold: Ints) -> list[CrossFit]:
    return _Folds(pooled, fold).cross_fit(members)


def fit_shares(
    logs: Floats, pooled: Sample, costs: Floats, total: float = 1.0
) -> tuple[Floats, float, float]:
    """The likeliest shares of the columns of `logs`, an intercept, and their gain over equal weights.

    Shares are not negative and sum to at most `total`: what is left over goes to equal weights.
    """
    base, count = prior_log_odds(pooled), logs.shape[1]
    # SLSQP starts from a unit Hessian, so the variables and the objective are brought near that.
    spread = np.append(np.maximum(logs.std(axis=0), 1), 1)
    design, cost = np.column_stack([logs, np.ones(len(logs))]) / spread, np.append(costs, 0) / spread
    unit = 1 + pooled.weight.sum() * design[:, :-1].var() / 100

    def objective(coef: Floats) -> tuple[float, Floats]:
        log_odds = design @ coef + base
        gradient = cost - residual_and_curvature(log_odds, pooled)[0] @ design
        return (log_loss(log_odds, pooled) + float(cost @ coef)) / unit, gradient / unit

    best = optimize.minimize(
        objective,
        np.append(np.full(count, 1 / count), 0),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * count + [(None, None)],
        constraints=optimize.LinearConstraint(np.append(np.ones(count), 0) / spread, ub=total),
        options={"ftol": 1e-5 / unit},
    ).x
    gain = log_loss(np.full(len(logs), base), pooled) - log_loss(design @ best + base, pooled)
    return np.where(best[:-1] > 1e-3, best[:-1] / spread[:-1], 0), float(best[-1]), gain


@dataclass(frozen=True)
class Stack:
    pooled: Sample
    fits: dict[str, CrossFit]
    shares: Floats
    intercept: float
    gain: float
    dropped: Sequence[str] = ()

    @property
    def finds_shift(self) -> bool:
        return self.gain > MIN_GAIN

    @property
    def held_out(self) -> Floats:
        logs: Floats = self.shares @ np.array([fit.held_out for fit in self.fits.values()]) + self.intercept
        return logs

    @property
    def ratio(self) -> StackedRatio:
        used = [fit.model for fit, share in zip(self.fits.values(), self.shares, strict=True) if share]
        return StackedRatio(used, self.shares[self.shares > 0], self.intercept, prior_log_odds(self.pooled))

    def capped(self, ratio: StackedRatio) -> StackedRatio:
        return replace(ratio, cap=choose_cap(ratio.bent(self.held_out), self.pooled))

    def bent(self) -> StackedRatio:
        """The ratio, with any ceiling or floor that the held-out rows show, and capped."""
        return self.capped(replace(self.ratio, bend=fit_bend(self.held_out, self.pooled)))

    def details(self) -> dict[str, Any]:
        return {
            "domain_auc": domain_auc(self.held_out, self.pooled),
            "shares": dict(zip(self.fits, self.shares.tolist(), strict=True))
            | dict.fromkeys(self.dropped, 0.0),
            "held_out_gain": self.gain,
        }


def fit_stack(
    members: Mapping[str, Member],
    pooled: Sample,
    fold: Ints,
    costs: Mapping[str, float] | None = None,
    raced: str | None = None,
) -> Stack:
    """`costs` are the nats that a member must gain to earn a whole share.

    The `raced` member is dear. On many rows it is dropped after one fold if it adds nothing there.
    """
    folds, cost = _Folds(pooled, fold), {name: (costs or {}).get(name, 0.0) for name in members}
    kept, start = dict(members), 0.0
    if raced and raced in members and len(folds.folds[0][1]) >= ROWS_TO_RACE:
        with progress.span(0, start := 0.7):
            if _adds_nothing(raced, members, cost, folds):
                del kept[raced]
    with progress.span(start, 1):
        fits = dict(zip(kept, folds.cross_fit(kept.values()), strict=True))
    logs = np.column_stack([fit.held_out for fit in fits.values()])
    found = fit_shares(logs, pooled, np.array([cost[name] for name in fits]))
    return Stack(pooled, fits, *found, dropped=[name for name in members if name not in fits])


def _adds_nothing(
    raced: str, members: Mapping[str, Member], cost: Mapping[str, float], folds: _Folds
) -> bool:
    """In the first fold, to a shift that is plain there. The others' further folds keep the cores busy."""
    others = [member for name, member in members.items() if name != raced]
    folds.fit([(members[raced], 0), *product(others, range(len(folds.folds)))])
    logs = np.column_stack([folds.done[member, 0][1] for member in members.values()])
    judges = folds.pooled.take(folds.folds[0][1])
    shares, _, gain = fit_shares(logs, judges, np.array(list(cost.values())) / len(folds.folds))
    return gain >= PLAIN_GAIN and not shares[list(members).index(raced)]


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
    terms = [PriorTerm([hinge], 2 * BEND_COST) for hinge in (*ceilings, *floors)] + [
        PriorTerm(line, BEND_COST)
    ]
    terms += [
        PriorTerm(group, BEND_COST) for group in (ceilings, [*ceilings, *floors, *line], [*line, *gentle])
    ]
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
