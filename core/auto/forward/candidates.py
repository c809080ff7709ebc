"""Models of the past, from those that count every row alike to those that soon forget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, dense
from steelyard.core.auto.candidates.candidate import Candidate, Cost
from steelyard.core.auto.forward.past import FEWEST_TO_HALVE, Past, only
from steelyard.core.features.encoders.calendar import Term
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.level import Summed
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.tails import NO_TAILS

SEASON_PARTS, SEASON_WIDTH = 48, 0.5  # of a year; the width is in radians, about a month
UNLIKE_SEASON = 0.2  # the weight of a row from another season
QUICKLY, SLOWLY = 0.05, 0.15  # half-lives, as shares of the past
CORRECTION_COST = 0.3


def _evenly(past: Past) -> Floats:
    return np.ones(len(past.rows))


def _fading(half_life: float, past: Past) -> Floats:
    return np.asarray(0.5 ** (past.age / half_life))


def _recently(past: Past) -> Floats:
    return np.where(past.time >= past.recent.time.min(), 1.0, 0.0)


def _by_season(past: Past) -> Floats:
    """A kernel density of the times of year that are to be predicted."""
    if not past.has_season:
        return _evenly(past)
    own, ahead = (
        (dense(X[:, past.calendar.season[:1]])[:, 0] * SEASON_PARTS).astype(int)
        for X in (past.rows.X, past.ahead)
    )
    angles = np.arange(SEASON_PARTS) * 2 * np.pi / SEASON_PARTS
    near = np.exp((np.cos(angles[:, None] - angles) - 1) / SEASON_WIDTH**2)
    density = near @ np.bincount(ahead, minlength=SEASON_PARTS)
    likeness: Floats = UNLIKE_SEASON + (1 - UNLIKE_SEASON) * density[own] / density.max()
    return likeness


@dataclass(frozen=True)
class PastCandidate(Candidate[Past]):
    by_age: Callable[[Past], Floats] = _evenly
    by_season: Callable[[Past], Floats] = _evenly
    """Factors on the rows' weights."""


def _boosting(past: Past, deeper: int, start: Predictor | None = None, columns: float = 1.0) -> Gbm:
    """A few cycles and the time may be all there is, so splits see every column, and in fine bins."""
    outputs = past.rows.n_classes if past.rows.n_classes > 2 else 1
    depth = int(np.clip(np.log2(len(past.rows) / outputs) / 2 - 0.5, 2, 7)) + deeper
    rounds = int(np.clip(180 // outputs, 25, 60))
    is_narrow = not sparse.issparse(past.rows.X) and len(past.columns()) < 50
    rate, bins = min(8.4 / rounds, 0.25), 256 if is_narrow else None
    return Gbm(rounds, depth, rate, columns if is_narrow else 0.5, start=start, bins=bins)


def _boosted(past: Past, deeper: int = 2) -> Predictor:
    """The trees cut the time too, so each series of a panel gets a level of its own."""
    return past.trees(_boosting(past, deeper), Term.ELAPSED)


def _timeless(past: Past, deeper: int = 1) -> Predictor:
    """For a label that always returns to what it was."""
    return past.trees(_boosting(past, deeper, columns=0.7), Term.MAIN_WAVE)


def _boosted_from_line(past: Past) -> Predictor:
    """Of the logarithms, where the label has them: swings often grow with the level."""
    own = past.of_logarithms or past
    model = own.trees(_boosting(own, 1, own.line), Term.ELAPSED)
    return model if own is past else past.unlogged(model)


def _seasonless(past: Past) -> Predictor:
    """In a year or two, what looks like a season may have happened only once."""
    return _boosted_from_line(replace(past, is_seasonless=True))


def _has_season(past: Past) -> bool:
    return len(past.calendar.season) > 0


def _always(past: Past) -> bool:
    return True


def _has_columns(past: Past) -> bool:
    return len(past.columns(Term.PLACE)) > 0


def _has_table(past: Past) -> bool:
    return _has_columns(past) and not sparse.issparse(past.rows.X)


def _candidate(
    name: str,
    fit: Callable[[Past], Predictor],
    prior: float,
    cost: Cost,
    suits: Callable[[Past], bool] = _always,
    by_age: Callable[[Past], Floats] = _evenly,
    by_season: Callable[[Past], Floats] = _evenly,
) -> PastCandidate:
    def weighted_fit(past: Past, seed: int) -> Predictor:
        return fit(past.weighted(by_age(past) * by_season(past)))

    uses_source = by_age is not _recently
    return PastCandidate(
        name, weighted_fit, prior, cost, suits, uses_source, by_age=by_age, by_season=by_season
    )


def _line(past: Past) -> Predictor:
    return past.line


def _kernel(past: Past) -> Predictor:
    return past.kernel


def _fading_line(half_life: float, past: Past, seed: int) -> Predictor:
    """It mends the line of all the rows. Rows that fade so soon cannot tell a season from a drift."""
    faded = replace(past.weighted(_fading(half_life, past)), is_seasonless=True)
    if past.rows.n_classes:
        return faded.line
    shape, rows = past.line.parts[0], faded.rows
    return Summed(
        [shape, replace(faded, rows=replace(rows, y=rows.y - shape.predict(rows.X)), tails=NO_TAILS).line]
    )


def _corrected(past: Past) -> Predictor:
    """For a target with a rule of its own: its labels bend a model of all the rows."""
    model = past.kernel if _has_table(past) else past.line
    rows, columns = past.rows.take(past.is_latest), past.columns()
    if not (rows.n_classes or sparse.issparse(rows.X)):
        misses = replace(rows, X=only(rows.X, columns), y=rows.y - model.predict(rows.X))
        model = Summed([model, Linear(CORRECTION_COST).fit(misses)])
    ignored = tuple(np.setdiff1d(np.arange(past.layout.width), columns).tolist())
    return Gbm(20, 2, 0.2 if rows.n_classes else 0.1, 1.0, past.seed, model, ignored).fit(rows)


def _has_target(past: Past) -> bool:
    return len(past.target_time) >= FEWEST_TO_HALVE and len(past.columns()) > 0


LINES = [
    _candidate("past_linear", _line, 1, Cost.FREE),
    *(
        PastCandidate(
            name, partial(_fading_line, life), 0.2, Cost.LIGHT, _always, by_age=partial(_fading, life)
        )
        for name, life in (("slow_fading_linear", SLOWLY), ("fading_linear", QUICKLY))
    ),
]
"""They differ only in how fast old rows fade."""

CANDIDATES = [
    *LINES,
    _candidate("past_boosted", _boosted, 1.5, Cost.LIGHT),
    _candidate("past_linear_boosted", _boosted_from_line, 1, Cost.MIDDLING),
    _candidate("past_seasonless", _seasonless, 0.5, Cost.MIDDLING, _has_season),
    _candidate("past_kernel", _kernel, 1, Cost.HEAVY, _has_table),
    _candidate("past_corrected", _corrected, 0.3, Cost.HEAVY, _has_target),
    _candidate("seasonal_boosted", _timeless, 0.75, Cost.MIDDLING, _has_columns, by_season=_by_season),
    _candidate(
        "fading_boosted", partial(_boosted, deeper=0), 0.5, Cost.MIDDLING, by_age=partial(_fading, QUICKLY)
    ),
    _candidate("recent_linear", _line, 1, Cost.FREE, by_age=_recently),
    _candidate("recent_boosted", partial(_timeless, deeper=0), 1, Cost.LIGHT, _has_columns, _recently),
]
