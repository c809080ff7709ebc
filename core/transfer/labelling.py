"""How the target's labelled rows stand to the whole of it, and the weights that make them speak for it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix, dense, mean_one, stack_rows, subsample
from steelyard.core.diagnostics.classifiers.members import FOLDS, fit_default_stack
from steelyard.core.diagnostics.domains import Domains, apply_scale
from steelyard.core.diagnostics.labelling import Direction, Family, beyond_labelled, surprises
from steelyard.core.diagnostics.support import MIN_ROWS
from steelyard.core.errors import Notice
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.linear import Linear
from steelyard.core.selection.schemes import LeadFolds
from steelyard.core.transfer.base import Problem

LABELLED_ROWS, OTHER_ROWS, SOURCE_ROWS, COLUMNS, SCORES = 1000, 3000, 3000, 200, 5
"""The most that the test reads."""
WEIGHED_DIRECTIONS, NAMED_COLUMNS = 12, 5
BUNCHED = 0.25
"""Labels are bunched in time if this share of the other rows is of times that they lack."""


@dataclass(frozen=True)
class Bunch:
    """Labels from one stretch of the target's time."""

    time: Floats
    """Of each labelled row. It is negated if the other rows are mostly earlier."""
    outside: float
    """The share of the other rows that is of other times."""
    scheme: LeadFolds


@dataclass(frozen=True)
class Labelling:
    """By default, that of a random sample."""

    columns: list[str] = field(default_factory=list)
    """Those in which the labelled rows differ from the rest, the clearest first."""
    ratio: Floats | None = None
    """The factor on each labelled row's weight that makes them stand for the target."""
    uncovered: float = 0.0
    """The share of the target that is unlike any labelled row, the time of a `bunch` aside."""
    bunch: Bunch | None = None

    def notices(self, consequence: str) -> list[Notice]:
        message = (
            "The labelled rows are not a random sample of the target: they differ from the other rows in "
            f"{', '.join(self.columns)}. {consequence}"
        )
        return [Notice("labels_not_random", message, self.columns)] if self.columns else []


def labelling_notices(problem: Problem, seed: int) -> list[Notice]:
    """For a method that takes the labelled rows as they come."""
    if not (len(problem.target) and problem.unlabelled.shape[0]):
        return []
    rng = np.random.default_rng(seed)
    test = _Test(problem, Linear().fit(problem.source.at_most(SOURCE_ROWS, rng)), rng)
    return Labelling(test.named()).notices("This method does not allow for that, and `auto` does.")


def examine_labelling(problem: Problem, source_model: Predictor, seed: int) -> Labelling:
    """People often label the rows that a model like `source_model` favours, so its score is tested too."""
    if not (len(problem.target) and problem.unlabelled.shape[0]):
        return Labelling()
    rng = np.random.default_rng(seed)
    test = _Test(problem, source_model, rng)
    return _weighed(test, rng) if test.named() else Labelling()


class _Test:
    """On samples of the labelled rows and of the others."""

    def __init__(self, problem: Problem, model: Predictor, rng: np.random.Generator) -> None:
        target, self.problem, self.model = problem.target, problem, model
        self.others = others = subsample(np.arange(problem.unlabelled.shape[0]), OTHER_ROWS, rng)
        rows, units = subsample(np.arange(len(target)), LABELLED_ROWS, rng), None
        self.columns = _fullest(stack_rows([target.X[rows], problem.unlabelled[others]]), problem.layout)
        if target.groups is not None:
            alone = -1 - others if problem.unlabelled_units is None else problem.unlabelled_units[others]
            units = np.r_[target.groups[rows], alone]
        self.directions = self.along(rows, self.columns)
        self.surprises = surprises(self.directions, len(rows), units)

    def along(self, rows: Ints, columns: Ints) -> list[Direction]:
        """For these labelled rows and the others: matrix `columns`, dates, ignored columns, scores."""
        problem, layout = self.problem, self.problem.layout
        X = stack_rows([problem.target.X[rows], problem.unlabelled[self.others]])
        values, scores = dense(X[:, columns]).T, self.model.predict(X).reshape(X.shape[0], -1)
        likeliest = np.argsort(-scores[len(rows) :].mean(axis=0))[: SCORES if scores.shape[1] > 2 else 1]
        owners = [layout.names[owner] for owner in layout.owners[columns]]
        aside: dict[Family, dict[str, tuple[Floats, Floats]]] = {
            "time": problem.times,
            "column": problem.ignored,
        }
        return [
            *(Direction(name, "column", own) for name, own in zip(owners, values, strict=True)),
            *(
                Direction(name, family, np.r_[own[rows], rest[self.others]])
                for family, named in aside.items()
                for name, (own, rest) in named.items()
            ),
            *(Direction("", "score", scores[:, k]) for k in likeliest),
        ]

    def differing(self) -> list[int]:
        """The directions' places, the clearest first."""
        return [index for index in np.argsort(self.surprises).tolist() if self.surprises[index] < 1]

    def named(self) -> list[str]:
        """Where only a score differs, the columns that come nearest to differing."""
        differing = self.differing()
        names = [self.directions[index].name for index in np.argsort(self.surprises)]
        shown = list(filter(None, names[: len(differing)])) or list(filter(None, names))[:2]
        return list(dict.fromkeys(shown))[:NAMED_COLUMNS] if differing else []


def _weighed(test: _Test, rng: np.random.Generator) -> Labelling:
    problem, count, differing = test.problem, len(test.problem.target), test.differing()
    dated = [test.directions[k].name for k in differing if test.directions[k].family == "time"]
    moved = [k for k in differing if k < len(test.columns)]
    directions = test.along(np.arange(count), test.columns[moved[:WEIGHED_DIRECTIONS]])
    # The scores always take part, since a gap along them matters most and may be too small to show.
    unmoved = problem.ignored.keys() - {test.directions[k].name for k in differing}
    chosen = [_filled(each) for each in directions if each.family != "time" and each.name not in unmoved]
    bunch = None
    for name in dated:
        time = _filled(next(each for each in directions if (each.name, each.family) == (name, "time")))
        if found := _bunch(time.values, count):
            bunch, chosen = bunch or found, [each for each in chosen if each.name != name]
        else:
            chosen.append(time)

    unlike: dict[str, NDArray[np.bool_]] = {}
    for each in chosen:
        unlike[each.name] = unlike.get(each.name, False) | beyond_labelled(each.values, count)
    weight = None if problem.unlabelled_weight is None else problem.unlabelled_weight[test.others]
    odds = _odds(np.column_stack([each.values for each in chosen]), problem.target.weight, weight, rng)
    others = problem.unlabelled.shape[0] / (count + problem.unlabelled.shape[0])
    uncovered = max(rows.mean() for rows in [*unlike.values(), odds[count:] > odds[:count].max()])
    ratio = mean_one(1 - others + others * odds[:count])
    return Labelling(test.named(), ratio, float(others * uncovered), bunch)


def _filled(direction: Direction) -> Direction:
    return replace(
        direction, values=np.nan_to_num(direction.values, nan=float(np.nanmedian(direction.values)))
    )


def _bunch(time: Floats, labelled: int) -> Bunch | None:
    own, outside = np.sort(time[:labelled]), beyond_labelled(time, labelled)
    if outside.mean() < BUNCHED:
        return None
    others = time[labelled:][outside]
    after = np.searchsorted(own, others).clip(max=labelled - 1)
    leads = np.minimum(np.abs(own[after] - others), np.abs(others - own[(after - 1).clip(0)]))
    sign = 1 if np.median(others) >= np.median(own) else -1
    return Bunch(sign * time[:labelled], float(outside.mean()), LeadFolds.of(np.zeros(1), leads))


def _odds(X: Matrix, weight: Floats, others_weight: Floats | None, rng: np.random.Generator) -> Floats:
    """The other rows' density over the labelled rows', which come first. Weights may have closed the gap."""
    if others_weight is not None and not others_weight.any():
        return np.ones(len(X))
    domains = Domains.check(X[: len(weight)], X[len(weight) :], weight, others_weight)
    scale = domains.fit_scale()
    sample = domains.scaled(scale).subsample(LABELLED_ROWS, rng)
    if min(sample.n, sample.m) < MIN_ROWS:
        return np.ones(len(X))
    return fit_default_stack(sample, FOLDS, 0, rng).ratio(apply_scale(X, scale))


def _fullest(X: Matrix, layout: Layout) -> Ints:
    """A table's columns before a text's, and of each those with the fewest zeros."""
    is_text = np.isin(layout.kinds, [Kind.TERM, Kind.EMBEDDING])
    return np.lexsort([-(X != 0).sum(axis=0), is_text])[:COLUMNS]
