"""A model for the target, from the source's labels and any of the target's."""

import re
import time
from dataclasses import replace
from typing import Annotated, Protocol, Self, cast

import numpy as np
import orjson
from pydantic import Field, model_validator

from steelyard.core import progress, storable
from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.label import Label
from steelyard.core.align.roles import DomainList, Role
from steelyard.core.align.row_order import PLACE
from steelyard.core.align.where import Selection
from steelyard.core.diagnostics.shift import Shift, diagnose
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.matrix import Features
from steelyard.core.features.new_columns import with_new_columns
from steelyard.core.features.text.budget import comparable
from steelyard.core.labels import Task
from steelyard.core.learners.registry import LearnerName
from steelyard.core.method import Size, find_method
from steelyard.core.models.bounds import bounded
from steelyard.core.models.costs import Costs, GivenCosts
from steelyard.core.models.drift import ColumnProfile
from steelyard.core.models.evaluation import check_comparable
from steelyard.core.models.fingerprints import TrainedRows, fingerprints
from steelyard.core.models.model import Model
from steelyard.core.models.outlook import DatedProfile
from steelyard.core.models.reasons.background import target_like, typical_rows
from steelyard.core.models.reasons.column_effects import important_columns
from steelyard.core.models.reasons.shapley import MAX_COLUMNS
from steelyard.core.models.reports import ModelFindings
from steelyard.core.models.reports.building import domains_report, plain, train_report, trainer_report
from steelyard.core.models.reports.rows import useful_rows
from steelyard.core.models.reports.sites import site_scores
from steelyard.core.models.weights import Weights
from steelyard.core.screen.codes import check_quantity
from steelyard.core.screen.column_choice import ColumnChoice
from steelyard.core.screen.ignored import ignored_traits
from steelyard.core.screen.review import Review
from steelyard.core.screen.time_column import TimeColumn
from steelyard.core.selection.metrics import about_class, choose_metric
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tasks.appraisal import Appraisal
from steelyard.core.tasks.comparison import comparison
from steelyard.core.tasks.estimates.report import TargetRows, estimates, segment_names
from steelyard.core.tasks.request import TableRequest
from steelyard.core.tasks.row_weights import GivenRows, matching_weights, of_sample, published_weights
from steelyard.core.tasks.sides import check_sides
from steelyard.core.tasks.text_choice import encode_for
from steelyard.core.transfer.base import Problem, Trainer
from steelyard.core.transfer.labelling import labelling_notices
from steelyard.core.transfer.weighted import GIVEN

CHEAP_SHIFT_WIDTH = 300


class Inputs(Catalogue, Protocol):
    def weights(self, weights_id: str) -> Weights: ...
    def model(self, name: str, /) -> object: ...


class TrainRequest(TableRequest):
    target: DomainList | None = Field(  # type: ignore[assignment]
        default=None,
        description=f"{TableRequest.model_fields['target'].description} Optional with `site_column`.",
    )
    site_column: str | None = Field(
        default=None,
        description="Each value is a site, such as a shop. One model answers every row for its own site.",
    )
    learner: LearnerName | None = Field(
        default=None, description="By default `linear`; for boosting `tree`, or `svm` on sparse data."
    )
    segments: list[str] = Field(
        default=[],
        max_length=20,
        description="Columns of the target to break the report's `estimates` down by. They stay features.",
    )
    costs: GivenCosts | None = Field(
        default=None,
        description="`{ACTUAL: {PREDICTED: COST}}`. Predictions then have the least expected cost. "
        "A mistake that is not named costs 1.",
    )

    against: str | None = Field(
        default=None,
        min_length=1,
        description="An earlier model's id or alias. Adds the report's `comparison`.",
    )
    time_column: str | Annotated[list[str], Field(min_length=1, max_length=4)] | None = Field(
        default=None,
        description="When each row happened: a date, a number, or a year, a month and any day and hour. "
        "By default, the date in which the target lies after or before the source.",
    )

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if self.target is None and self.site_column is None:
            raise ValueError("this job needs `target`, or a `site_column` whose sites are its targets")
        return self

    def selections(self, role: Role) -> list[Selection]:
        if self.site_column is not None and self.target in (None, self.source):
            return super().selections("source") if role == "target" else []
        return super().selections(role)

    def site_name(self) -> str | None:
        return self.site_column

    def time_names(self) -> list[str]:
        return [self.time_column] if isinstance(self.time_column, str) else self.time_column or []

    def takes_new_columns(self) -> bool:
        return self._method(self.task).takes_new_columns

    def input_ids(self) -> list[str]:
        earlier = self.against if self.against and re.fullmatch("mdl_[0-9a-f]{24}", self.against) else None
        return super().input_ids() + list(filter(None, [self._weights_id, earlier]))

    def stop_after(self) -> float | None:
        return None if self._takes("time_limit") else self.time_limit

    def check(self, inputs: Inputs) -> None:
        task = self._method(self.task).task
        tables = AlignedTables(self, inputs, is_check=True)
        is_sparse = ColumnChoice(tables, time=self._time(tables)).check()
        label, source, target = _labels(tables, task)
        segment_names(tables, self.segments)
        self._check_sides(tables)
        tables.prior_weights()
        choose_metric(self.metric, len(label.classes))
        self._costs(label)
        self._earlier(inputs, label)
        labelled = [int(np.count_nonzero(~np.isnan(y))) for y in (source, target)]
        size = Size(labelled[0], labelled[1], len(target) - labelled[1], is_sparse, len(label.classes))
        self._method(label.task).check_size(size)
        if self._weights_id and not any(part.drawn for part in tables.sources):
            matching_weights(inputs.weights(self._weights_id), self._weights_id, tables.source_index())

    def train(self, inputs: Inputs) -> Model:
        started = time.monotonic()
        labels, review, given = self._review(inputs)
        method, costs = self._method(labels.label.task), self._costs(labels.label)
        earlier = self._earlier(inputs, labels.label)
        target_rows = TargetRows.of(review.tables, labels, self.segments)
        data = encode_for(method, review, labels, self.params.get("time_limit") or self.time_limit)
        params = method.get_params() | self.params
        shift = self._shift(method, data)
        data = with_new_columns(data, review)
        source, kind = self._weighted_source(inputs, data, given)
        if (limit := params.get("time_limit")) is not None:
            method.set_params(time_limit=max(limit - (time.monotonic() - started), 1e-3))
        with progress.span(0.15, 0.95):
            progress.report(0, "training")
            problem = _problem(review.tables, source, data, labels, shift)
            method.fit_problem(problem)

        progress.report(0.95, "checking the stored model")
        if review.tables.is_one_table:
            data = replace(data, target=data.source.followed_by(data.target))
        with about_class(problem.rare_class):
            model, findings = _model(method, problem, labels.label, review, data, costs)
        findings["estimates"] = estimates(method, problem, labels.label, target_rows)
        weights = published_weights(method, data, labels, kind)
        about = trainer_report(method, params, _notices(method, problem, shift) + review.tables.notices)
        domains = domains_report(about, review.tables, data, shift, weights)
        report = train_report(method, domains, labels, findings)
        if review.tables.is_one_table:
            report["target"]["rows"] += report["sources"][0]["rows"]
            report["target_labels"] += len(problem.source)
        if earlier:
            report["comparison"] = plain(
                comparison(model, method, review.tables.target, labels.target, earlier)
            )
        rows = useful_rows(data, labels, method, weights)
        weights = weights and given.spread(weights)
        return replace(model, report_json=orjson.dumps(report), listed_rows=plain(rows), weights=weights)

    def _review(self, inputs: Inputs) -> tuple[Labels, Review, GivenRows]:
        """Tables that hold copies are reviewed again without them, so that all is as if they had none."""
        tables, task = AlignedTables(self, inputs), self._method(self.task).task
        labels = _labels(tables, task)
        self._check_sides(tables)
        review = Review.of(tables, labels, time := self._time(tables))
        evidence = review.evidence
        given = GivenRows(tables.source_index(), evidence.counted_as[: tables.source_rows], tables.sources)
        if evidence.notices:
            tables.keep(evidence.kept)
            tables.notices += evidence.notices
            review = Review.of(tables, labels := tables.read_labels(task), time)
        return labels, review, given

    def _time(self, tables: AlignedTables) -> TimeColumn | None:
        if self._method(self.task).follows_time:
            return TimeColumn.of(tables)
        if self.time_column is not None:
            message = f"The method {self.method} cannot use `time_column`. Only `auto` does."
            raise InputError(message, code="invalid_time_column")
        return None

    def _check_sides(self, tables: AlignedTables) -> None:
        """Other methods than `auto` give no verdict on the source."""
        check_sides(tables, may_be_same=self.method != "auto")

    def _earlier(self, inputs: Inputs, label: Label) -> Model | None:
        if self.against is None:
            return None
        if not isinstance(earlier := inputs.model(self.against), Model):
            raise InputError("`against` must be a model of a table.", code="not_comparable")
        check_comparable(label, earlier.label)
        return earlier

    def _costs(self, label: Label) -> Costs | None:
        if self.costs is None:
            return None
        if "balanced_accuracy" in (self.metric, self.params.get("metric")):
            message = "`costs` needs true probabilities, but balanced_accuracy takes all classes as equally"
            raise InputError(f"{message} common. Leave out one of the two.", code="invalid_costs")
        return Costs.of(self.costs, label)

    @property
    def _weights_id(self) -> str | None:
        weights = self.params.get("weights")
        return weights if isinstance(weights, str) and weights.startswith("wt_") else None

    def _weighted_source(
        self, inputs: Inputs, data: Encoded, given: GivenRows
    ) -> tuple[Features, str | None]:
        """The source's rows under the stored weights that the job names, and those weights' kind."""
        source = data.source.features
        if not self._weights_id:
            return source, None
        stored = of_sample(inputs.weights(self._weights_id), given.sources)
        matching_weights(stored, self._weights_id, given.index)
        weight = stored.weights[data.index[PLACE].to_numpy()]
        if source.weight is not None and "prior_weight" not in stored.values.column_names:
            weight *= source.weight
        return replace(source, weight=weight), stored.kind

    def _shift(self, method: Trainer, data: Encoded) -> Shift | None:
        """On wide matrices, comparing the domains takes longer than most methods do."""
        if not method.needs_shift and data.encoder.layout.width > CHEAP_SHIFT_WIDTH:
            return None
        if self.site_column is not None or not (sides := data.timeless())[0].layout.width:
            return None
        with progress.span(0.08, 0.15):
            progress.report(0, "comparing source and target")
            return diagnose(*comparable(*sides), seed=method.seed)

    def _takes(self, name: str) -> bool:
        return name in find_method("train", self.method).params_model().model_fields

    def _method(self, task: Task | None) -> Trainer:
        budget = {"time_limit": self.time_limit} if self._takes("time_limit") else {}
        method, params = self.method_params("train", learner=self.learner, task=task, **budget)
        if self._weights_id:
            params["weights"] = GIVEN
        if self.site_column is not None and not cast(type[Trainer], method).follows_sites:
            message = f"The method {self.method} cannot use `site_column`. Only `auto` does."
            raise InputError(message, code="invalid_site_column")
        return cast(Trainer, method.from_params(params))


def _labels(tables: AlignedTables, task: Task | None) -> Labels:
    labels = tables.read_labels(task)
    if task is None:
        check_quantity(tables, labels)
    return labels


def _problem(
    tables: AlignedTables, source: Features, data: Encoded, labels: Labels, shift: Shift | None
) -> Problem:
    target, known, classes = data.target.features, ~np.isnan(labels.target), labels.label.classes
    rows = labels.source_rows if np.isnan(labels.source).any() else slice(None)
    y = np.concatenate([labels.source[rows], labels.target[known]]).astype(np.intp if classes else np.float64)
    ids = np.repeat(np.arange(len(tables.sources)), [part.rows for part in tables.sources])[rows]
    calendar = data.encoder.calendar
    # The shift was measured without the calendar, and without the columns that only the target has.
    shift = None if calendar or not shift else replace(shift, unseen=source.layout.new)
    problem = Problem.of(source.take(rows), target.take(known), y, classes, target.take(~known), ids, shift)
    dates, others = ignored_traits(tables, labels.target)
    times, ignored = (
        {name: (values[known], values[~known]) for name, values in columns.items()}
        for columns in (data.target_times | dates, others)
    )
    return replace(
        problem,
        source_names=[part.name for part in tables.sources],
        times=times,
        ignored=ignored,
        calendar=calendar,
        sites=data.encoder.sites,
        is_one_table=tables.is_one_table,
    )


def _model(
    method: Trainer, problem: Problem, label: Label, review: Review, data: Encoded, costs: Costs | None
) -> tuple[Model, ModelFindings]:
    """The model, and what the report says of its columns and its decisions."""
    sides, predictor = (problem.source, problem.target), method.predictor_
    if not label.classes:
        predictor = bounded(predictor, np.concatenate([side.y for side in sides]))
    trained = TrainedRows.of(*(fingerprints(side.X, side.y, problem.layout) for side in sides))
    group, rng = review.tables.group_column, np.random.default_rng(method.seed)
    is_narrow = len(problem.layout.names) <= MAX_COLUMNS
    appraisal, some_rows = Appraisal.of(method, problem), target_like(data, rng)
    model = Model(
        method.name,
        label,
        data.encoder.tested_until(method.tested_),
        predictor,
        trained,
        unit_columns=([group] if group else []) + review.keys,
        id_column=review.id_column,
        costs=costs,
        rare_class=problem.rare_class,
        coverage=(coverage := appraisal.coverage(method.seed)),
        outlook=appraisal.outlook(method, coverage),
        background=typical_rows(some_rows, problem.layout, predictor, rng) if is_narrow else None,
        profile=DatedProfile.of(data, review.time.names) if review.time else ColumnProfile.of(data.target),
        group_column=group,
        weight_column=review.tables.weight_column,
    )
    probe, X = data.target.probe()
    storable.checked(model, lambda stored: stored.predict(probe).output, predictor.predict(X))
    findings = appraisal.findings(costs)
    if review.sites:
        findings["sites"] = site_scores(review.sites, method, problem)
    if important := important_columns(predictor, some_rows, problem.layout):
        findings["important_columns"] = important
    return model, findings


def _notices(method: Trainer, problem: Problem, shift: Shift | None) -> list[Notice]:
    said = {notice.code for notice in method.notices_}
    if method.time_:
        said.add("partial_overlap")  # Every stretch brings some new rows, so the backtest allows for them.
    notices = [notice for notice in _overlap_notices(shift) if notice.code not in said]
    labelling = [] if method.examines_labelling else labelling_notices(problem, method.seed)
    return notices + method.notices_ + labelling


def _overlap_notices(shift: Shift | None) -> list[Notice]:
    """As a weights job gives them, with what they mean for a model."""
    if shift is None:
        return []
    found = shift.uncovered
    meaning = "What is learnt from the source is extrapolated there, and only target labels can check it."
    message = f"{found.claim} {meaning}"
    return [replace(notice, message=message) for notice in found.notices() if notice.code.endswith("overlap")]
