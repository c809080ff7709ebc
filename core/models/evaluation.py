"""A model's scores on labelled rows, alone or beside another model's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from steelyard.core.align.label import Label, gap_words
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.models.costs import Costs, decide
from steelyard.core.models.reports import DecisionTables, Evaluation, Measured, SegmentScores, as_warnings
from steelyard.core.models.reports.baseline import baseline
from steelyard.core.models.reports.decisions import decision_tables
from steelyard.core.selection.intervals import Estimate, Shape, by_group, effective_rows, mean_of
from steelyard.core.selection.metrics import METRICS, about_class
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.options import name_key
from steelyard.core.tables.segments import Segments
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import UNSEEN

FEWEST_NEW_ROWS, MOST_SEGMENTS = 20, 5000
UNSEEN_GROUP = 8
"""Without it, a 95% interval from 4 to 15 groups with levels of their own holds under 90% of the time."""
OF_DECISIONS = ("accuracy", "balanced_accuracy", "f1")


@dataclass(frozen=True)
class Scored:
    """One model's outputs for a table, beside the truth."""

    label: Label
    costs: Costs | None
    y: Floats
    output: Floats
    is_trained: NDArray[np.bool_]
    notices: list[Notice]
    weight: Floats
    rare_class: int | None

    def take(self, rows: Ints) -> Self:
        y, output, weight = self.y[rows], self.output[rows], self.weight[rows]
        return replace(self, y=y, output=output, is_trained=self.is_trained[rows], weight=weight)

    @property
    def actual(self) -> Ints:
        """A class that the model lacks comes after its own."""
        return np.where(self.y == UNSEEN, len(self.label.classes), self.y).astype(np.intp)

    @property
    def decided(self) -> Ints:
        return decide(self.output, self.costs)

    @cached_property
    def estimates(self) -> dict[str, tuple[Estimate, Shape]]:
        """Every metric that the task and the rows define."""
        y: NDArray[Any] = self.y
        output = said = self.output
        if self.label.classes:
            y, output = self.actual, np.pad(output, ((0, 0), (0, int((y == UNSEEN).any()))))
            said = np.eye(output.shape[1], dtype=bool)[self.decided]
        found: dict[str, tuple[Estimate, Shape]] = {}
        for name, metric in METRICS.items():
            given, suits = said if name in OF_DECISIONS else output, metric.for_classes == (output.ndim > 1)
            if name == "average_precision":
                given, suits = self.output, self.rare_class is not None
            with about_class(self.rare_class):
                if suits and (estimate := metric.score(y, given, self.weight)):
                    found[name] = estimate, metric.scale
        if self.costs:
            found["cost"] = self.cost_of(self), "skewed"
        return found

    def steps(self) -> dict[str, float]:
        """About how far one row's decision can move each metric of decisions."""
        if not self.label.classes:
            return {}
        counts = np.array([effective_rows(self.weight[self.y == each]) for each in np.unique(self.y)])
        rows = effective_rows(self.weight)
        by_class = float(np.mean(1 / counts) / len(counts))
        dearest = float(np.ptp(self.costs.table, axis=1).max()) if self.costs else 0
        return {"accuracy": 1 / rows, "balanced_accuracy": by_class, "f1": by_class, "cost": dearest / rows}

    def cost_of(self, other: "Scored") -> Estimate:
        """The mean cost of `other`'s decisions, by this model's costs."""
        assert self.costs
        places = np.array(list(map(self.label.levels.code, other.label.levels.names)))
        return mean_of(self.costs.paid(self.actual, places[other.decided]), self.weight)


def read_truth(label: Label, table: Table) -> tuple[Floats, list[Notice]]:
    """The rows' labels, with NaN for a gap and `UNSEEN` for a class that the model lacks."""
    name = label.name_in(table)
    words, notices = gap_words(table, name, label.levels.names)
    y = label.with_gaps(words).encode(table, name)
    if gaps := int(np.isnan(y).sum()):
        notices.append(Notice("unlabelled_rows", f"{gaps:,} rows have no label and were left out.", [name]))
    if label.classes and (unseen := y == UNSEEN).any():
        strange = listed(Field(name, "category").cells(table).filter(unseen).unique().to_pylist())
        message = f"{unseen.sum():,} rows are of the class {strange}, which the model never saw"
        if unseen.sum() == len(y) - gaps:
            raise InputError(f"All {message}. It knows {listed(label.classes)}.", code="bad_label")
        notices.append(Notice("unseen_class", f"{message}; they count as mistakes.", [name]))
    return y, notices


def check_comparable(label: Label, other: Label) -> None:
    if (name_key(label.name), label.task) != (name_key(other.name), other.task):
        raise InputError(
            f"The models cannot be compared: one does {label.task} of {label.name!r}, "
            f"and the other {other.task} of {other.name!r}.",
            code="not_comparable",
        )


def segments_of(table: Table, by: str) -> Segments:
    segments = Segments.of(require_names([by], table.types, "the rows")[by], [table])
    if (count := len(segments.values)) > MOST_SEGMENTS:
        raise LimitError(f"{by!r} has {count:,} values, and `by` takes a column of up to {MOST_SEGMENTS:,}.")
    return replace(segments, column=by)


def scores(own: Scored, other: Scored | None, units: Ints | None, segments: Segments | None) -> Evaluation:
    """Two models are scored on the same rows: those that are new to both."""
    both = [own] if other is None else [own, other]
    labelled = np.flatnonzero(~np.any([np.isnan(each.y) for each in both], axis=0) & (own.weight > 0))
    if not len(labelled):
        raise InputError("There are no labelled rows to evaluate on.")
    trained = labelled[np.any([each.is_trained[labelled] for each in both], axis=0)]
    rows, left_out = _new_rows(labelled, trained, "The model" if other is None else "One of the models")
    own, units = own.take(rows), None if units is None else units[rows]
    other, metrics = other and other.take(rows), _metrics(own, units)
    notices = own.notices + left_out
    notices += [
        replace(notice, message=f"For the other model: {notice.message}")
        for notice in (other.notices if other else [])
        if notice not in notices
    ]
    tables = DecisionTables()
    if classes := own.label.classes:
        tables = decision_tables(classes, own.actual, own.output, own.decided, own.weight, units)
    found: Evaluation = {"rows": len(rows), "metrics": metrics, **tables, "warnings": as_warnings(notices)}
    y = own.actual if classes else own.y
    if beside := baseline(classes, y, own.output, own.weight, own.costs, "these rows"):
        found["baseline"] = beside
    if other is not None:
        found["difference"] = _differences(own, other, units)
    if segments is not None:
        found["segments"] = _by_segment(own, other, units, replace(segments, codes=segments.codes[rows]))
    return found


def _metrics(own: Scored, units: Ints | None) -> dict[str, Measured]:
    metrics = {name: _shown(*found, own.weight, units) for name, found in own.estimates.items()}
    if units is not None and "mse" in metrics:
        metrics |= _with_unseen_groups(metrics, own.estimates["mse"][0], units)
    return metrics


def _by_segment(
    own: Scored, other: Scored | None, units: Ints | None, segments: Segments
) -> list[SegmentScores]:
    order, found = np.argsort(segments.codes, kind="stable"), list[SegmentScores]()
    codes, starts = np.unique(segments.codes[order], return_index=True)
    for code, rows in zip(codes, np.split(order, starts[1:]), strict=True):
        part, own_units = own.take(rows), None if units is None else units[rows]
        segment = {segments.column: segments.values[code]}
        found.append({"segment": segment, "rows": len(rows), "metrics": _metrics(part, own_units)})
        if other is not None:
            found[-1]["difference"] = _differences(part, other.take(rows), own_units)
    return found


def _with_unseen_groups(metrics: dict[str, Measured], mse: Estimate, units: Ints) -> dict[str, Measured]:
    """A few groups tend to lack the rare bad one, which makes much of a squared error where groups differ."""
    worse = 1 + UNSEEN_GROUP * (mse.standard_error(units) / (mse.value or 1)) ** 2
    return {
        name: {
            "value": metrics[name]["value"],
            "interval": [*METRICS[name].widened(cast(Any, ends), 1, worse)],
        }
        for name in ("mse", "rmse", "r2")
        if name in metrics and (ends := metrics[name]["interval"])
    }


def _differences(own: Scored, other: Scored, units: Ints | None) -> dict[str, Measured]:
    # Both are asked about the same class.
    rare = -1 if own.rare_class is None else other.label.levels.code(own.label.levels.names[own.rare_class])
    other = replace(other, rare_class=rare if rare >= 0 else None)
    rival = {name: estimate for name, (estimate, _) in other.estimates.items()}
    rival |= {"cost": own.cost_of(other)} if own.costs else {}
    steps = own.steps()
    if steps and np.array_equal(own.output, other.output) and np.array_equal(own.decided, other.decided):
        steps = {}
    return {
        name: _shown(estimate - rival[name], "skewed", own.weight, units, steps.get(name, 0))
        for name, (estimate, _) in own.estimates.items()
        if name in rival
    }


def _shown(estimate: Estimate, shape: Shape, weight: Floats, units: Ints | None, step: float = 0) -> Measured:
    """Models that seldom decide differently may never do so in a sample, which does not make them equal.

    So the interval allows for one more row that moves the estimate by `step`, each way.
    """
    if len(by_group(estimate.influence, units)) < 2:
        return {"value": estimate.value, "interval": None}
    if step:
        estimate = Estimate(estimate.value, np.r_[estimate.influence, step, -step])
        weight = np.r_[weight, weight.mean(), weight.mean()]
        units = None if units is None else np.r_[units, units.max() + np.arange(1, 3)]
    interval = estimate.interval(shape, weight, units)
    return {"value": estimate.value, "interval": list(interval)}


def _new_rows(labelled: Ints, trained: Ints, subject: str) -> tuple[Ints, list[Notice]]:
    """The rows to score: those that were not trained on, unless there are too few of them."""
    if not len(trained):
        return labelled, []
    message = f"{subject} was trained on {len(trained):,} of the {len(labelled):,} labelled rows"
    if len(labelled) - len(trained) >= FEWEST_NEW_ROWS:
        return np.setdiff1d(labelled, trained), [Notice("trained_rows", f"{message}. They were left out.")]
    message += ", so these scores flatter it. Send new rows, or read the held-out score in its report."
    return labelled, [Notice("trained_rows", message)]
