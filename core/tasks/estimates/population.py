"""The target's rows as an estimate sees them: some labels, predictions, and held-out errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix, joined, row_blocks
from steelyard.core.auto.verdict.representation import Representation
from steelyard.core.features.encoders.calendar import elapsed
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.features.text.embedding import left_out_rows
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.transfer.base import Problem, Trainer

PREDICTED_ROWS, PREDICTED_CELLS, PREDICTED_IN_SEGMENT = 30_000, 5_000_000, 100
"""Of a large target, only a sample is predicted."""
SOURCE_ROWS, FEWEST_ERRORS, SPELLS = 3000, 3, 5
WHOLLY_OUTSIDE = 0.9


@dataclass(frozen=True)
class SiteMisses:
    """How the means of single sites have been missed, where the rows to predict lie ahead."""

    known: HeldOut
    """The backtest, with a unit for each site in each spell of time."""
    new: HeldOut | None
    """Sites that were held out whole, each as one unit."""

    @classmethod
    def of(cls, spells: HeldOut, as_new: HeldOut | None, sites: Ints) -> Self:
        """`sites` has the code of each labelled row."""
        assert spells.units is not None
        cells = np.unique(sites[spells.rows] * SPELLS + spells.units, return_inverse=True)[1]
        return cls(replace(spells, units=cells), as_new and replace(as_new, units=sites[as_new.rows]))


@dataclass(frozen=True)
class Models:
    """What predicts the label, and how it has erred."""

    served: Predictor
    on_target: HeldOut | None = None
    """Only where these rows can speak for the target. They are counted among its labelled rows."""
    source: Predictor | None = None
    """One that has seen none of the target's labels."""
    on_source: HeldOut | None = None
    spells: HeldOut | None = None
    """For rows that lie ahead, the backtest, with a unit for each spell of time."""
    shares: Floats | None = None
    """The classes' true shares, if the models take all as equally common."""
    sites: SiteMisses | None = None

    @classmethod
    def of(cls, method: Trainer, problem: Problem, labels: int) -> Self:
        """So many of the problem's labelled rows, counted from the last, are the target's."""
        held, pooled = method.held_out_, problem.pooled()
        if held is None:
            return cls.assisted(problem, method.seed, method.predictor_)
        found = cls(method.predictor_, None, method.source_predictor_, method.source_held_out_)
        if method.get_params().get("metric") == "balanced_accuracy":
            side = pooled if held.side == "both" else getattr(problem, held.side)
            held = replace(held, weights=held.weights * class_totals(side)[held.labels])
            found = replace(found, shares=class_totals(pooled) + 1e-9)
        if held.side == "both" and _lies_ahead(problem, pooled):
            time = elapsed(pooled.X)[held.rows]
            cuts = np.quantile(time, np.arange(1, SPELLS) / SPELLS, method="higher")
            spells = replace(held, units=cuts.searchsorted(time, "right"))
            if own_sites := method.sites_:
                found = replace(
                    found, sites=SiteMisses.of(spells, own_sites.as_new, _sites(problem, pooled.X))
                )
            return replace(found, spells=spells)
        if held.side == "source" or not held.speaks_for_target:
            return found
        rows = held.rows - (len(pooled) - labels) * (held.side == "both")
        own = np.flatnonzero((rows >= 0) & (held.weights > 0))
        return replace(
            found, on_target=HeldOut.of("target", rows[own], held.judges.take(own), held.outputs[own])
        )

    @classmethod
    def assisted(cls, problem: Problem, seed: int, served: Predictor | None = None) -> Self:
        """For a method that holds no rows out. To a line through the source, every target label is new."""
        rows = np.flatnonzero(problem.target.weight)
        if served is not None and not (len(rows) and problem.unlabelled.shape[0]):
            return cls(served)
        source = problem.source.at_most(SOURCE_ROWS, np.random.default_rng(seed))
        line = Linear().fit(source)
        labels = Representation.of(problem, problem.target.weight, line, seed)
        if labels.doubt or labels.labelling.bunch or len(rows) < FEWEST_ERRORS:
            return cls(line)
        judges = labels.in_units.with_weight(labels.weight).take(rows)
        on_source = HeldOut.of("source", np.arange(len(source)), source, line.predict(source.X))
        return cls(line, HeldOut.of("target", rows, judges, line.predict(judges.X)), line, on_source)


def _sites(problem: Problem, X: Matrix) -> Ints:
    return site_codes(X, problem.layout.dense_width - 1)


def _lies_ahead(problem: Problem, labelled: Sample) -> bool:
    if not (problem.calendar and problem.unlabelled.shape[0]):
        return False
    return not problem.sites or bool(
        np.median(elapsed(problem.unlabelled)) > np.quantile(elapsed(labelled.X), 0.95)
    )


@dataclass(frozen=True)
class Population:
    labelled: Sample
    others: Sample
    """The unlabelled rows that were predicted, with their outputs for `X`."""
    places: Ints
    """Of those, among all the unlabelled rows."""
    thinning: Floats
    """How many rows of the table each of them stands for."""
    training: Sample
    """All the labels, the source's too."""
    errors: HeldOut | None
    guess: Floats | None
    """The mean output for the unlabelled rows, by the source alone."""
    on_source: HeldOut | None
    spells: HeldOut | None
    is_foreign: bool
    """Whether the target is so unlike the source that nothing can be said without labels."""
    sites: SiteMisses | None
    at_new_site: NDArray[np.bool_]
    """Which of `others` are of a site that had no labels."""

    @classmethod
    def of(cls, problem: Problem, labelled: Sample, models: Models, segments: list[Ints], seed: int) -> Self:
        """`segments` has the unlabelled rows' codes, for each way of dividing them."""
        training = problem.pooled()
        training = replace(training, X=np.zeros((len(training), 0)))

        def as_served(output: Floats) -> Floats:
            if not problem.n_classes:
                return np.clip(output, *_reach(training.y))
            output = output * (1 if models.shares is None else models.shares)
            shares: Floats = output / output.sum(axis=1, keepdims=True)
            return shares

        def served(held: HeldOut) -> HeldOut:
            return replace(held, outputs=as_served(held.outputs))

        def predicted(model: Predictor, X: Matrix, rows: Ints) -> Floats:
            blocks = row_blocks(len(rows), min(X.shape[1], 256), 1 << 22)
            empty = np.zeros((0, problem.n_classes) if problem.n_classes else 0)
            return as_served(joined([empty, *(model.predict(X[rows[block]]) for block in blocks)]))

        places, thinning = _thinned(problem, segments, np.random.default_rng(seed))
        weight = thinning * (1 if problem.unlabelled_weight is None else problem.unlabelled_weight[places])
        units = None if problem.unlabelled_units is None else problem.unlabelled_units[places]
        others = Sample(predicted(models.served, problem.unlabelled, places), places, weight, 0, units)
        errors, on_source, spells = (
            held and served(held) for held in (models.on_target, models.on_source, models.spells)
        )
        sites = (own_sites := models.sites) and SiteMisses(
            served(own_sites.known), own_sites.new and served(own_sites.new)
        )
        is_new = _sites(problem, problem.unlabelled)[places] == 0 if sites else np.zeros(len(places), bool)
        if errors and (
            len(np.unique(errors.rows if errors.units is None else errors.units)) < 2
            or len(errors.rows) < FEWEST_ERRORS
        ):
            errors = None
        guess = None
        if errors and weight.any():
            if len(rest := _unjudged(errors, labelled)):
                errors = _with_fitted(errors, labelled, rest, predicted(models.served, labelled.X, rest))
            errors = _standing_for_others(errors, labelled, float(weight.sum()))
            if models.source is not None:
                is_same = models.source is models.served
                own = others.X if is_same else predicted(models.source, problem.unlabelled, places)
                guess = np.average(own, 0, weight)
        is_foreign = bool(problem.shift and problem.shift.uncovered.share > WHOLLY_OUTSIDE)
        return cls(
            labelled,
            others,
            places,
            thinning,
            training,
            errors,
            guess,
            on_source,
            spells,
            is_foreign,
            sites,
            is_new,
        )


def _reach(y: Floats) -> tuple[float, float]:
    """One wild prediction would carry the mean with it."""
    return float(y.min() - np.ptp(y) / 2), float(y.max() + np.ptp(y) / 2)


def _thinned(problem: Problem, segments: list[Ints], rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The rows to predict, and what each stands for. Those whose text was not embedded count for little."""
    count = problem.unlabelled.shape[0]
    chance = np.full(count, min(PREDICTED_ROWS, PREDICTED_CELLS // max(problem.n_classes, 1)) / max(count, 1))
    for codes in segments:
        chance = np.maximum(chance, PREDICTED_IN_SEGMENT / np.bincount(codes)[codes])
    places = np.flatnonzero(rng.random(count) < chance)
    thinning = 1 / np.minimum(chance[places], 1)
    is_whole = ~left_out_rows(problem.unlabelled, problem.layout)[places]
    if is_whole.any() and not is_whole.all():
        thinning *= np.where(is_whole, 1 / np.average(is_whole, weights=thinning), 1e-9)
    return places, thinning


def _unjudged(errors: HeldOut, labelled: Sample) -> Ints:
    """Of many labels only some are held out. The rest can join them, unless they needed weights."""
    factor = errors.weights / labelled.weight[errors.rows]
    is_plain = np.ptp(factor) <= 1e-6 * factor.max() and (errors.units is None) == (labelled.groups is None)
    return np.setdiff1d(np.flatnonzero(labelled.weight), errors.rows) if is_plain else np.arange(0)


def _with_fitted(errors: HeldOut, labelled: Sample, rest: Ints, fitted: Floats) -> HeldOut:
    """The errors of rows that the model has seen are too small, so they get the held-out spread."""
    rows = np.r_[errors.rows, rest]
    y = np.eye(labelled.n_classes)[labelled.y[rows]] if labelled.n_classes else labelled.y[rows]
    held, seen = y[: len(errors.rows)] - errors.outputs, y[len(errors.rows) :] - fitted
    centred = seen - np.average(seen, 0, labelled.weight[rest])
    if not (spread := np.square(centred).mean()) or (factor := np.sqrt(held.var(axis=0).mean() / spread)) > 2:
        return errors
    outputs = np.concatenate([errors.outputs, fitted - (max(factor, 1) - 1) * centred])
    return HeldOut.of("target", rows, labelled.take(rows), outputs)


def _standing_for_others(errors: HeldOut, labelled: Sample, others: float) -> HeldOut:
    """Their weights stand for the whole target, of which the labelled rows are known."""
    own, known = labelled.weight[errors.rows], float(labelled.weight.sum())
    weight = errors.weights / errors.weights.sum() - own / own.sum() * known / (known + others)
    return replace(errors, weights=np.maximum(weight, 0.01 * own / own.sum() * others / (known + others)))
