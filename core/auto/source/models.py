"""The source's models, of four families, with their shares from held-out source rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, subsample
from steelyard.core.auto.blend import clearly_worse, fit_shares, mix
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.source.additive import Bends, OfLogarithm
from steelyard.core.auto.source.spaces import (
    KernelFeatures,
    Partition,
    centres,
    column_relevance,
    column_uses,
    relevant_space,
)
from steelyard.core.auto.source.spread import Spread
from steelyard.core.auto.source.validation import SOURCE_FOLDS, TRIAL_ROWS, Family, Validation
from steelyard.core.auto.source.views import View
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.kernels import squared_norms
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm, StartedTrees
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.tails import Tails
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.selection.metrics import LossName, row_losses, squared_loss
from steelyard.core.selection.schemes import Scheme, UnitFolds
from steelyard.core.threads import side_by_side

EVERY_COLUMN = 20  # of so few, a tree that may read only some spends its splits on noise
DENSE_COSTS, SPARSE_COSTS = (0.001, 0.01, 0.1, 1, 10, 1000), (1, 10, 100)  # the values of C that are tried
ADDITIVE_COSTS, KERNEL_COSTS = (0.03, 0.3, 3), (0.3, 3, 30)
SOURCE_ROWS_COUNTED = 100  # more source rows than this say no more about which family suits the target
DEAR_TREES, TREE_COLUMNS = 1_000_000, 100  # from so many values in a round, later fits read so many columns
RELEVANCE_ROWS, SPACE_ROWS, KERNEL_ROWS = 128, 1000, 5000  # to weigh columns, shape a space and fit in it
TRIAL_ROWS_PER_SECOND, BENT_COLUMNS = 3000, 20
FAMILIES = "linear", "boosted", "additive", "kernel"


@dataclass(frozen=True)
class SourceModels:
    families: dict[str, Family]
    members: dict[str, Predictor]
    shares: dict[str, float]
    validation: Validation
    held_out: Floats
    """The blend's output on the judged rows."""
    relevance: Floats
    """How much each dense column moves the boosted model."""
    partition: Partition | None
    """That model's trees. None for sparse rows."""
    tails: Tails
    noise: float
    """The blend's squared error on the held-out rows."""
    spread: Spread | None
    """How that error grows with the value. None for classes."""
    text_suffices: bool
    """False where a table beside the text makes the blend clearly better than a linear model of the text."""

    @property
    def blend(self) -> Blend:
        return Blend(list(self.members.values()), np.array(list(self.shares.values())))

    def unevenness(self, loss: LossName) -> float:
        """The standard deviation of the held-out rows' losses, over their mean."""
        losses = row_losses(loss, self.validation.judges.y, self.held_out)
        return float(np.std(losses / (losses.mean() or 1)))

    def in_fold(self, fold: int) -> Self:
        """The models as they were fitted without that fold's held-out source rows."""
        rows, guide = self.validation.kept(fold), self.families["linear"].fold_models[fold]
        families = {name: family.narrowed(rows, guide) for name, family in self.families.items()}
        members = {name: family.view.wrap(family.fold_models[fold]) for name, family in families.items()}
        return replace(self, families=families, members=members)


def cost_unit(X: Matrix) -> float:
    """The C that is to these sparse rows what 1 is to rows of unit length."""
    return 1 / (float(np.median(squared_norms(X[:SPACE_ROWS]))) or 1.0)


def usual_linear(X: Matrix) -> Linear:
    """For where there is no time, or too few rows, to choose a penalty."""
    return Linear(30 * cost_unit(X) if sparse.issparse(X) else 0.5)


def quick_boosted(n_classes: int, seed: int, depth: int) -> Gbm:
    """For models that are fitted many times. Each round grows a tree for every class, 300 in all."""
    rounds = int(np.clip(300 // max(n_classes, 1), 15, 80))
    return Gbm(rounds=rounds, depth=depth, learning_rate=min(10 / rounds, 0.4), seed=seed)


def fit_source_models(
    source: Sample, layout: Layout, seed: int, clock: Clock, scheme: Scheme
) -> SourceModels:
    rng = np.random.default_rng(seed)
    validation = Validation.of(source, scheme, rng, affordable := affordable_rows(source, clock))
    report(0, "Comparing models of the source")
    tails = _tails(source, layout, validation)
    linear, line, view, table = _linear_and_table(source, layout, tails, validation, rng)
    is_dense, judges = not sparse.issparse(table.X), validation.judges
    # Left to itself boosting may run hundreds of rounds, too dear for wide rows or a short time limit.
    is_long = is_dense and affordable >= TRIAL_ROWS
    columns = float(np.clip(EVERY_COLUMN / table.X.shape[1], 0.5, 1))
    learner = Gbm(columns=columns, seed=seed) if is_long else quick_boosted(source.n_classes, seed, depth=6)
    start = line if is_dense else None
    boosted = validation.trial(replace(learner, start=start), table, view)
    if is_dense and table.X.size * max(source.n_classes - 1, 1) >= DEAR_TREES:
        boosted = replace(boosted, learner=_thrifty(boosted, validation))

    report(0.3, "Fitting models of the source")
    families = {"linear": linear, "boosted": boosted}
    members = _fit_in_time(families, len(validation.rows), clock, rng)
    relevance: Floats = np.zeros(0)
    partition = None
    if is_dense:
        report(0.8, "Fitting a kernel model of the source")
        started = members["boosted"]
        assert isinstance(started, StartedTrees)
        rows = table.X[validation.rows]
        relevance = column_relevance(started, subsample(rows, RELEVANCE_ROWS, rng), rng)
        partition = Partition.of(started.trees.splits, view)
        bends = Bends.of(rows, _columns_to_bend(relevance, layout, source.n_classes))
        more = (
            {"additive": partial(_additive, boosted, validation, bends, tails)} if len(bends.columns) else {}
        )
        more["kernel"] = partial(_kernel, boosted, validation, relevance, seed, rng)
        tasks = [partial(_if_time, clock, f"source_{name}", fit) for name, fit in more.items()]
        for name, found in zip(more, side_by_side(tasks), strict=True):
            if found:
                families[name], members[name] = found

    outputs = np.array([each.held_out for each in families.values()])
    shares = fit_shares(outputs, np.ones(len(outputs)), judges, squared_loss(judges), SOURCE_ROWS_COUNTED)
    blended = mix(shares, outputs)
    losses = validation.losses(blended)
    return SourceModels(
        families,
        {name: families[name].view.wrap(member) for name, member in members.items()},
        dict(zip(families, shares.tolist(), strict=True)),
        validation,
        blended,
        relevance[: layout.dense_width],
        partition,
        tails,
        float(np.average(losses, weights=judges.weight)),
        None if source.n_classes else Spread.of(blended, losses),
        not view.width or (bool(view.guides) and not clearly_worse(linear.losses, losses, judges)),
    )


def _if_time(
    clock: Clock, name: str, fit: Callable[[], tuple[Family, Predictor]]
) -> tuple[Family, Predictor] | None:
    return fit() if clock.allows(name) else None


def _thrifty(boosted: Family, validation: Validation) -> Gbm:
    """Dear trees, spared the columns that their trial had little use for, and a second search for length."""
    learner, model = boosted.learner, boosted.fold_models[0]
    assert isinstance(learner, Gbm) and isinstance(model, StartedTrees)
    splits, classes = model.trees.splits, boosted.rows.n_classes
    order = np.argsort(-column_uses(splits, boosted.rows.X.shape[1]), kind="stable")
    learner = replace(learner, ignored=tuple(order[TREE_COLUMNS:].tolist()))
    if len(validation.rows) < len(boosted.rows):
        # More rows may repay more rounds.
        return learner
    return replace(learner, rounds=len(splits.roots) // (classes if classes > 2 else 1))


def affordable_rows(source: Sample, clock: Clock) -> float:
    """For each of the several fits that a choice takes. A row of over 40 values counts as more than one."""
    width = max(source.X.size / len(source) / 40, 1)
    return TRIAL_ROWS_PER_SECOND * clock.limit / max(source.n_classes, 2) / width


def _tails(source: Sample, layout: Layout, validation: Validation) -> Tails:
    """Those that are safe from a wild value, unless a line that believes every value does better."""
    safe, whole, view = Tails.of(layout, source), Tails.whole(layout, source), View.of_table(layout)
    if not len(whole.columns) or sparse.issparse((rows := view.sample(source)).X):
        return safe
    losses = [validation.best_linear(rows, (1, 1000), view, each.given_to).losses for each in (safe, whole)]
    return whole if (losses[0] - losses[1]) @ validation.judges.weight > 0 else safe


def _linear_and_table(
    source: Sample, layout: Layout, tails: Tails, validation: Validation, rng: np.random.Generator
) -> tuple[Family, Learner, View, Sample]:
    """The linear family. Then, for trees and kernels, a linear start, a view and the rows in it.

    Text beside a table counts only if it helps.
    """

    def best_linear(view: View) -> Family:
        rows = view.sample(source)
        if not sparse.issparse(rows.X):
            return validation.best_linear(rows, DENSE_COSTS, view, tails.given_to)
        unit = cost_unit(rows.X[validation.rows][:, table.width :])
        return validation.best_linear(rows, tuple(unit * cost for cost in SPARSE_COSTS), view, tails.given_to)

    table = View.of_table(layout)
    plain = best_linear(table)
    whole = best_linear(View()) if table.width else plain
    # Any gain will do: what lines cannot explain is noise here, and would hide a real gain from a test.
    if not (plain.losses - whole.losses) @ validation.judges.weight > 0:
        return plain, plain.learner, table, plain.rows
    # A model's score on its own rows would look more telling than it is, so each row's is held out.
    seen = subsample(np.arange(len(source)), validation.final_rows, rng)
    some = source.take(seen)
    guide, fitter = whole.fit(some), whole.learner.prepare(some)
    outputs = guide.predict(source.X)
    outputs[seen] = out_of_fold(
        UnitFolds().folds(some, SOURCE_FOLDS, rng),
        lambda kept, held_out: fitter.fit(some.weight_of(kept)).predictor.predict(some.X[held_out]),
        outputs[seen],
    )
    view = View(table.width, [guide], RobustScale.fit(outputs.reshape(len(source), -1)))
    return whole, plain.learner, view, view.sample(source, outputs)


def _columns_to_bend(relevance: Floats, layout: Layout, n_classes: int) -> Ints:
    numbers = layout.of_kind(Kind.NUMBER)
    most = min(BENT_COLUMNS, 100 // max(n_classes, 1))
    return numbers[np.argsort(-relevance[numbers], kind="stable")[:most]]


def _additive(
    boosted: Family, validation: Validation, bends: Bends, tails: Tails
) -> tuple[Family, Predictor]:
    """On the boosted model's rows."""
    forms = [lambda linear: bends.given_to(tails.given_to(linear))]
    if OfLogarithm.suits(boosted.rows):
        forms.append(lambda linear: bends.given_to(OfLogarithm(linear)))
    family = validation.best_linear(boosted.rows, ADDITIVE_COSTS, boosted.view, *forms)
    return family, family.learner.fit(boosted.rows.take(validation.rows))


def _kernel(
    boosted: Family, validation: Validation, relevance: Floats, seed: int, rng: np.random.Generator
) -> tuple[Family, Predictor]:
    """On the boosted model's rows, in a space that its use of the columns has shaped."""
    small = validation.thinned(KERNEL_ROWS, rng)
    seen = subsample(boosted.rows.X[validation.rows], SPACE_ROWS, rng)
    # Each class has a factor for each anchor.
    anchors = int(np.clip(3000 // max(boosted.rows.n_classes, 1), 80, 256))
    space, rows = relevant_space(seen, relevance, seed), boosted.rows.take(small.rows)
    features = KernelFeatures(space, centres(space.place(rows.X), anchors, rng))
    placed = replace(rows, X=features.of(rows.X))
    best = replace(small, rows=np.arange(len(placed))).best_linear(placed, KERNEL_COSTS, boosted.view)
    family = replace(best, rows=boosted.rows, fold_models=list(map(features.predictor, best.fold_models)))
    return family, features.predictor(best.learner.fit(placed))


def _fit_both(linear: Family, boosted: Family, rows: Ints | slice) -> dict[str, Predictor]:
    """Unless text sets the two families apart, the trees start from the very model that the first is."""
    line, trees = linear.learner.fit(linear.rows.take(rows)), boosted.learner
    if isinstance(trees, Gbm) and trees.start is linear.learner:
        trees = replace(trees, start=line)
    return {"linear": line, "boosted": trees.fit(boosted.rows.take(rows))}


def _fit_in_time(
    families: dict[str, Family], first: int, clock: Clock, rng: np.random.Generator
) -> dict[str, Predictor]:
    """Fit on every row or, under a time limit, on as many as each smaller fit says there is time for."""
    total = len(families["linear"].rows)
    count = total if math.isinf(clock.limit) else first
    while True:
        started, rows = (
            clock.elapsed,
            slice(None) if count == total else subsample(np.arange(total), count, rng),
        )
        members = _fit_both(families["linear"], families["boosted"], rows)
        if count == total:
            return members
        reach = count * clock.left(until=0.6) / max(clock.elapsed - started, 1e-9)
        if reach < min(2 * count, total):
            clock.leave_out("some source rows")
            return members
        count = int(min(reach, 10 * count, total))
