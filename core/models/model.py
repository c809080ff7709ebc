"""What is served: a model that takes raw rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from steelyard.core import storable
from steelyard.core.align.label import Label
from steelyard.core.align.where import Selection
from steelyard.core.arrays import Floats, Matrix, joined
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.base import Surprises, surprise_notices
from steelyard.core.files import write_whole
from steelyard.core.learners.base import Predictor
from steelyard.core.lineage import Lineage
from steelyard.core.models.bounds import Bounded
from steelyard.core.models.bulk import Bulk
from steelyard.core.models.costs import Costs, decide
from steelyard.core.models.drift import Profile, drift, sampled_rows
from steelyard.core.models.evaluation import Scored, check_comparable, read_truth, scores, segments_of
from steelyard.core.models.fingerprints import TrainedRows, fingerprints
from steelyard.core.models.ids import Ids
from steelyard.core.models.intervals.by_site import SiteCoverage
from steelyard.core.models.intervals.conformal import Coverage
from steelyard.core.models.judged_rows import JudgedRows
from steelyard.core.models.outlook import Outlook
from steelyard.core.models.predictions import Predictions, PredictOptions
from steelyard.core.models.reasons.shapley import MAX_COLUMNS, Explainer
from steelyard.core.models.reports import DriftReport, Evaluation, ListedRows, TrainReport, as_warnings
from steelyard.core.models.reports.conclusion import concluded
from steelyard.core.models.sampling_design import row_weights, ungrouped
from steelyard.core.models.weights import Weights
from steelyard.core.screen.units import table_units
from steelyard.core.selection.metrics import about_class
from steelyard.core.tables.frames import Data, as_rows, as_scan
from steelyard.core.tables.options import NO_OVERRIDES, ReadOptions
from steelyard.core.tables.references.output import Output
from steelyard.core.tables.table import Table
from steelyard.core.validation import validated

DRIFT_ROWS = 200_000
"""Read of a large table. `drift` takes fewer still, from among those that have a weight."""
ROWS_LEFT_OUT = ("empty_rows", "footer_rows")
"""The notes of the reader that mean fewer predictions than the file has rows."""


@storable.storable("model")
@dataclass(frozen=True, repr=False)
class Model:
    """Rows are a list of dicts, a `Table`, a file's path or a data frame."""

    method: str
    label: Label
    encoder: Encoder
    predictor: Predictor
    trained: TrainedRows | None = None
    unit_columns: list[str] = field(default_factory=list)
    """The group, the id and any recognised keys. Rows that share a value of one are one piece of evidence."""
    id_column: str | None = None
    costs: Costs | None = None
    coverage: Coverage | SiteCoverage | None = None
    background: Matrix = None
    """The typical rows that reasons are measured against."""
    profile: Profile | None = None
    group_column: str | None = None
    weight_column: str | None = None
    lineage: Lineage | None = None
    outlook: Outlook | None = None
    rare_class: int | None = None
    """Of two classes, the place of the one that was rarer in training."""
    report_json: bytes = b"{}"
    """Parsed only when asked for, so that it adds nothing to the time of loading."""
    listed_rows: ListedRows | None = field(default=None, metadata=storable.NOT_STORED)
    """A model file is passed around, so it does not name the rows that it was trained on."""
    weights: Weights | None = field(default=None, metadata=storable.NOT_STORED)
    """Of the source's rows, if the method weighs them."""

    def __repr__(self) -> str:
        return f"<Model of {self.label.name!r} by {self.method}>"

    @cached_property
    def report(self) -> TrainReport:
        report: TrainReport = orjson.loads(self.report_json)
        if self.listed_rows:
            report["rows"] = self.listed_rows
        return concluded("train", report)

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), [storable.to_bytes(self)])

    def describe(self) -> dict[str, Any]:
        """What it takes and gives. `max_interval` is None for a model that gives no intervals."""
        label, coverage = self.label, self.coverage
        about = {"kind": "table", "method": self.method, "task": label.task, "label": label.name}
        return about | {
            "classes": label.classes,
            "rare_class": None if self.rare_class is None else label.classes[self.rare_class],
            "columns": self.encoder.describe(),
            "id_column": self.id_column,
            "max_interval": coverage and coverage.highest_level,
            "explains": self.background is not None,
            "costs": self.costs and self.costs.table.tolist(),
            "holds_rows": self._holds_rows,
            "lineage": self.lineage,
        }

    def read_options(
        self, given: ReadOptions = NO_OVERRIDES, id_column: str | None = None, against: "Model | None" = None
    ) -> ReadOptions:
        """How to read a file for `predict` or `evaluate`, given these arguments. `by` is read as an id is."""
        names = [self.label.name, *self.unit_columns, *filter(None, [self.id_column, id_column])]
        names += filter(None, [self.weight_column])
        if against is not None:
            names += [column.name for column in against.encoder.fields]
            names += filter(None, [against.weight_column, against.group_column])
        return self.encoder.read_options(given, names)

    def check(self, options: PredictOptions) -> None:
        """Refuse what this model cannot give, before any row is read."""
        if options.interval is not None:
            if self.coverage is None:
                message = "This model holds no predictions of held-out rows, so it can give no intervals."
                raise InputError(f"{message} Train it again with the method `auto`.", code="no_intervals")
            self.coverage.reach(options.interval)
        if options.threshold is not None and self.rare_class is None:
            message = "`threshold` needs a model of two classes."
            if len(self.label.classes) == 2:
                message = "This model is from an earlier release, and takes no `threshold`. Train it again."
            raise InputError(message, code="no_threshold")
        if options.explain is not None:
            if len(self.encoder.layout.names) > MAX_COLUMNS:
                raise LimitError(f"Reasons are limited to models of {MAX_COLUMNS:,} columns.")
            if self.background is None:
                message = "This model is from an earlier release, and can give no reasons. Train it again."
                raise InputError(message, code="no_reasons")

    def predict(
        self,
        rows: Data,
        *,
        id_column: str | None = None,
        interval: float | None = None,
        explain: int | None = None,
        threshold: float | None = None,
    ) -> Predictions:
        """`PredictOptions` describes the keywords."""
        if id_column is not None or interval is not None or explain is not None or threshold is not None:
            options = PredictOptions.checked(
                id_column=id_column, interval=interval, explain=explain, threshold=threshold
            )
            self.check(options)
            interval, explain, threshold = options.interval, options.explain, options.threshold
        rows = as_rows(rows, lambda: self.read_options(id_column=id_column))
        surprises: Surprises = {}
        name = id_column or self.id_column
        blocks = self.encoder.transform_in_blocks(rows, surprises)
        ids = Ids.of(rows, name, required=id_column is not None) if name else None
        first, *rest = [self._answer(X, interval, explain, threshold) for X in blocks]
        answer = first.followed_by(rest) if rest else first
        answer.row_ids, answer.surprises, answer.notes = ids, surprises, surprise_notices(surprises)
        if interval and self.coverage:
            answer.notes += self.coverage.notes(interval)
        if isinstance(rows, Table):
            answer.notes, answer.lines = answer.notes + _rows_left_out(rows), rows.lines
        return answer

    def predict_batches(self, batches: Iterable[Any], **options: Any) -> Iterator[pa.RecordBatch]:
        """For each Arrow batch that has rows, one of its predictions. The options are those of `predict`."""
        return Bulk(self, PredictOptions.checked(**options)).of_batches(batches)

    def predict_into(
        self, rows: Any, output: str | PathLike[str], *, where: Any = None, **options: Any
    ) -> list[Notice]:
        """Write the predictions of a table of any size to a new folder or URL, and give the notes on them."""
        bulk, folder = Bulk(self, PredictOptions.checked(**options)), Output.at(output)
        selection = validated(Selection.model_validate, {"dataset": "", "where": where or {}})
        read = self.read_options(id_column=bulk.options.id_column).keeping_others()
        bulk.write(as_scan(rows, read), selection.where, folder)
        return bulk.notes

    def evaluate(self, rows: Data, *, against: "Model | None" = None, by: str | None = None) -> Evaluation:
        """Metrics with 95% intervals, on those of the rows that have a label.

        With `against`, also `difference`: each metric less that model's, paired by row. The weight and
        group columns of training hold, and the other model's where this one has none. `by` adds `segments`:
        the metrics for each value of that column.
        """
        if not isinstance(by, str | None):
            raise InputError("`by` must be the name of one column.", code="invalid_request")
        if against is not None:
            if not isinstance(against, Model):
                raise InputError("`against` must be another model of a table.", code="not_comparable")
            check_comparable(self.label, against.label)
        weight_column = self.weight_column or (against.weight_column if against else None)
        group = self.group_column or (against.group_column if against else None)
        judged = JudgedRows.of(
            rows, self.read_options(id_column=by, against=against), group, self.label.name, by
        )
        given, notices = row_weights(table := judged.table, weight_column)
        weight, notices = judged.stands_for * (1 if given is None else given), judged.notices + notices
        segments = None if by is None else segments_of(table, by)
        own = self.scored(table, weight)
        keys = [*self.unit_columns, *filter(None, [group])]
        units = table_units(table, self.encoder.fields, keys, own.y, group)
        found = scores(own, against.scored(table, weight) if against else None, units, segments)
        found["warnings"] += as_warnings(notices + ungrouped(table, group, "the intervals may be too narrow"))
        return found

    def drift(self, rows: Data) -> DriftReport:
        """Whether the rows are still like the target that the model was fitted for."""
        if self.profile is None:
            raise InputError("This model keeps no profile of its target. Train it again.", code="no_profile")
        table = JudgedRows.of(rows, self.read_options(), self.group_column, most=DRIFT_ROWS).table
        weight, notices = row_weights(table, self.weight_column)
        notices += ungrouped(table, self.group_column, "chance may look like a shift")
        found = drift(self.profile, self.encoder, table, self.unit_columns, self.group_column, weight)
        if self.outlook and self.coverage:
            surprises, some = Surprises(), sampled_rows(table, weight)
            X, own = (
                self.encoder.transform(table.take(some), surprises),
                None if weight is None else weight[some],
            )
            with about_class(self.rare_class):
                found["expected"] = self.outlook.expected(X, self._served.predict(X), own, self.coverage)
            notices += surprise_notices(surprises)
        found["warnings"] += as_warnings(notices)
        return found

    def _answer(
        self, X: Matrix, interval: float | None, explain: int | None, threshold: float | None
    ) -> Predictions:
        output = joined([self._served.predict(X)])
        answer = Predictions(self.label.classes, output)
        if threshold is not None and (rare := self.rare_class) is not None:
            answer.decided = np.where(output[:, rare] >= threshold, rare, 1 - rare)
        elif self.costs:
            answer.decided = decide(output, self.costs)
        if interval and self.coverage and answer.classes:
            answer.in_set = self.coverage.sets(X, output, interval)
        elif interval and self.coverage:
            ends = self.coverage.bounds(X, output, interval)
            ends = self.predictor.within(ends) if isinstance(self.predictor, Bounded) else ends
            answer.lower, answer.upper = ends.T.copy()
        if explain:
            answer.explained = self._explainer.explain(
                X, output, answer.chosen if answer.classes else None, explain
            )
        return answer

    def scored(self, table: Table, weight: Floats) -> Scored:
        y, notices = read_truth(self.label, table)
        surprises: Surprises = {}
        outputs, prints, start = [], [], 0
        for X in self.encoder.transform_in_blocks(table, surprises):
            outputs.append(self._served.predict(X))
            prints.append(fingerprints(X, y[start : (start := start + X.shape[0])], self.encoder.layout))
        known, is_trained = ~np.isnan(y), np.zeros(len(y), bool)
        if self.trained:
            is_trained[known] = self.trained.among(np.concatenate(prints)[known])
        notices += surprise_notices(surprises) + _rows_left_out(table)
        return Scored(
            self.label, self.costs, y, joined(outputs), is_trained, notices, weight, self.rare_class
        )

    @cached_property
    def _holds_rows(self) -> bool:
        return any(getattr(part, "holds_rows", False) for part in storable.parts(self.predictor))

    @cached_property
    def _served(self) -> Predictor:
        return self.predictor.for_serving()

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._served, self.encoder.layout, self.background)


def _rows_left_out(table: Table) -> list[Notice]:
    return [note for note in table.notes if note.code in ROWS_LEFT_OUT]
