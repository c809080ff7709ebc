"""A weight for each source row, under which the source resembles the target."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from pydantic import Field, model_validator

from steelyard.core import progress, storable
from steelyard.core.align import roles
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.label import Label
from steelyard.core.align.roles import Roles
from steelyard.core.align.row_order import as_given
from steelyard.core.align.where import Selection
from steelyard.core.arrays import Floats, as_weights, mean_one
from steelyard.core.diagnostics.shift import Shift, diagnose
from steelyard.core.errors import InputError, TooCostlyToCheck
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.text.budget import EmbeddingBudget, comparable
from steelyard.core.learners.registry import LearnerName
from steelyard.core.method import Size, find_method
from steelyard.core.models.reports import OutcomeMean, WeightsReport
from steelyard.core.models.reports.building import domains_report, method_report, plain
from steelyard.core.models.reports.conclusion import concluded
from steelyard.core.models.reports.rows import rows_by_weight
from steelyard.core.models.weights import Scorer, Weights
from steelyard.core.screen.column_choice import ColumnChoice
from steelyard.core.screen.review import Review
from steelyard.core.screen.row_key import row_key
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.names import match_names
from steelyard.core.tables.references.output import Output
from steelyard.core.tasks.every_row import stretches, weigh_every_row
from steelyard.core.tasks.outcomes import OutcomeColumn, outcome_means
from steelyard.core.tasks.rake.margins import Margins
from steelyard.core.tasks.rake.raking import Raking
from steelyard.core.tasks.request import OutputUrl, TableRequest
from steelyard.core.tasks.row_weights import weights_table
from steelyard.core.tasks.sides import check_sides
from steelyard.core.weights.base import WeightEstimator

RAKED_ROWS = 5_000_000
"""Margins are met exactly only on the rows that are raked, and they take few columns."""


class WeighRequest(TableRequest):
    target: roles.DomainList | None = Field(  # type: ignore[assignment]
        default=None, description="What the source must resemble, in the same forms. A list is stacked."
    )
    margins: Margins | None = Field(
        default=None,
        description="In place of `target`: for each column its values' shares or counts, or its `mean`.",
        examples=[{"sex": {"f": 0.51, "m": 0.49}, "age": {"mean": 47.2}}],
    )
    outcomes: list[str] = Field(
        default=[],
        max_length=100,
        description="Source columns whose weighted means to report. Never features.",
    )
    learner: LearnerName | None = Field(default=None, description="For the methods that fit a classifier.")
    output: OutputUrl = None

    @model_validator(mode="after")
    def _one_population(self) -> Self:
        if (self.target is None) == (self.margins is None):
            raise ValueError("a weights job needs `target` or `margins`, and not both")
        if self.margins is not None:
            self.method = "rake" if self.method == "auto" else self.method
            method = cast(type[WeightEstimator], find_method("weights", self.method))
            if not method.meets_margins or self.features is not None:
                raise ValueError("`margins` name their own columns, and only the method rake can meet them")
        return self

    def selections(self, role: roles.Role) -> list[Selection]:
        return [] if getattr(self, role) is None else super().selections(role)

    def check(self, inputs: Catalogue) -> None:
        method, (tables, _) = self._method(), self._tables(inputs, is_check=True)
        if self.margins is not None:
            # Only solving can show that the margins do not conflict.
            self._rake_to_margins(method, tables, is_check=True)
            return
        is_sparse = ColumnChoice(tables).check()
        tables.prior_weights()
        classes = len(self._labels(tables)[0].classes) if method.needs_labels else 0
        check_sides(tables)
        method.check_size(Size(tables.source_rows, 0, tables.target.rows, is_sparse, classes))

    def weigh(self, inputs: Catalogue, output: Output | None = None) -> Weights:
        """`output` is the folder that the field names, once its guard has passed it."""
        if output:
            output.claim()
        weights, tables = self.fit(inputs)
        if plan := stretches(weights, tables, self.selections("source")):
            with progress.span(0.95, 1):
                return weigh_every_row(weights, plan, inputs, output)
        return weights.written_to(output) if output else weights

    def fit(self, inputs: Catalogue) -> tuple[Weights, AlignedTables]:
        """The weights of the rows that were taken, which for a large source are a sample."""
        method, (tables, outcomes) = self._method(), self._tables(inputs)
        weigh = self._weigh_to_target if self.margins is None else self._weigh_to_margins
        weights, report = weigh(method, tables, outcomes)
        first, *others = (part.mapping or {} for part in tables.sources)
        if weights.scorer and all(other == first for other in others):
            weights = replace(weights, scorer=replace(weights.scorer, mapping=first))
        return replace(
            weights, values=as_given(weights.values), report=concluded("weights", plain(report))
        ), tables

    def _weigh_to_target(
        self, method: WeightEstimator, tables: AlignedTables, outcomes: list[OutcomeColumn]
    ) -> tuple[Weights, WeightsReport]:
        label, y = self._labels(tables) if method.needs_labels else (None, None)
        check_sides(tables)
        data = Encoded.of(review := Review.of(tables), EmbeddingBudget(self.time_limit))
        tables.notices += review.evidence.notices
        with progress.span(0.08, 0.25):
            progress.report(0, "comparing source and target")
            shift = diagnose(*comparable(data.source.features, data.target.features), seed=method.seed)
        with progress.span(0.25, 0.95):
            progress.report(0, "estimating the weights")
            raking = Raking.to_target(tables, data) if method.meets_margins else None
            weights = _estimate(method, raking.data if raking else data, shift, label, y)
        means = outcome_means(tables, outcomes, data, weights.weights, shift.can_weigh, method.seed)
        return weights, _report(method, tables, data, shift, weights, means)

    def _weigh_to_margins(
        self, method: WeightEstimator, tables: AlignedTables, outcomes: list[OutcomeColumn]
    ) -> tuple[Weights, WeightsReport]:
        progress.report(0, "raking")
        tables.source_key = row_key(tables, tables.sources, tables.find(self.margins or ()))
        raking = self._rake_to_margins(method, tables)
        weights = _stored(method, raking.data, method.weights_, method.raw_weights_)
        data = raking.in_units(tables, outcomes[0].values[:, 0]) if outcomes else raking.data
        means = outcome_means(tables, outcomes, data, method.weights_, True, method.seed)
        report = _report(method, tables, data, None, weights, means)
        report["target"] = {"name": "margins", "dataset": None, "rows": 0}
        report["margins"], report["shift"] = raking.report(method.weights_)
        return weights, report

    def _rake_to_margins(
        self, method: WeightEstimator, tables: AlignedTables, *, is_check: bool = False
    ) -> Raking:
        raking = Raking.to_margins(tables, self.margins or {})
        if is_check and raking.is_slow:
            raise TooCostlyToCheck
        method.fit_means(raking.data.source.features, raking.means, raking.rounding)
        return raking

    def _roles(self) -> Roles:
        """Outcomes are ignored as features. With margins, the first source stands in for the target."""
        given = {name: getattr(self, name) for name in Roles.model_fields}
        given["ignore"] = self.ignore + (self.outcomes if self.features is None else [])
        given["target"] = self.target or self.selections("source")[0]
        given["mapping"] = self.mapping if self.margins is None else self.mapping or {}
        return Roles(**given)

    def _tables(
        self, inputs: Catalogue, *, is_check: bool = False
    ) -> tuple[AlignedTables, list[OutcomeColumn]]:
        room = None if self.margins is None else RAKED_ROWS
        # Raking draws nothing at random, but an outcome's interval does.
        any_order = self.margins is not None and not self.outcomes
        tables = AlignedTables(self._roles(), inputs, is_check=is_check, room=room, any_order=any_order)
        if self.margins is not None:
            tables.notices = [notice for notice in tables.notices if notice.code != "shared_rows"]
        names = tables.find(self.outcomes)
        if both := list(match_names(names, [*(self.features or ()), *(self.margins or ())])):
            message = f"{both[0]!r} is an outcome, so the weights cannot be fitted on it."
            raise InputError(message, code="invalid_features")
        return tables, [OutcomeColumn.read(tables, name, has_target=self.margins is None) for name in names]

    def _method(self) -> WeightEstimator:
        method, params = self.method_params("weights", learner=self.learner)
        return cast(WeightEstimator, method.from_params(params))

    def _labels(self, tables: AlignedTables) -> tuple[Label, Floats]:
        label, y, _ = tables.read_labels(self.task)
        if not label.classes:
            message = f"{self.method} weighs classes, and {label.name!r} is a quantity. Use auto."
            raise InputError(message, code="unsupported_task")
        if np.nanmin(y) == np.nanmax(y):
            raise InputError(f"{self.method} needs source rows of two classes or more.", code="bad_label")
        return label, y


def _report(
    method: WeightEstimator,
    tables: AlignedTables,
    data: Encoded,
    shift: Shift | None,
    weights: Weights,
    means: list[OutcomeMean],
) -> WeightsReport:
    progress.report(0.95, "writing the report")
    about = method_report(method, method.details_, method.notices_ + tables.notices)
    report = domains_report(about, tables, data, shift, weights)
    if rows := rows_by_weight(data, weights):
        report["rows"] = rows
    if means:
        report["outcomes"] = means
    return report


def _estimate(
    method: WeightEstimator, data: Encoded, shift: Shift, label: Label | None, y: Floats | None
) -> Weights:
    source = data.source.features
    prior = as_weights(source.weight, "prior", len(source))
    rows = slice(None) if y is None or not np.isnan(y).any() else ~np.isnan(y)
    labels = None if label is None or y is None else label.decode(y[rows])
    method.fit(source.take(rows), data.target.features, y_source=labels, shift=shift)
    # Without its class, the best guess at a row's ratio is the mean one.
    weights, raw = prior.copy(), np.full(len(prior), np.nan)
    weights[rows], raw[rows] = method.weights_ * prior[rows].mean(), method.raw_weights_
    return _stored(method, data, weights, raw, label, labels)


def _stored(
    method: WeightEstimator,
    data: Encoded,
    weights: Floats,
    raw: Floats,
    label: Label | None = None,
    labels: Any = None,
) -> Weights:
    probe, X = data.source.probe()
    classes = None if labels is None else np.resize(labels, X.shape[0])
    scorer = storable.checked(
        Scorer(data.encoder, method.scorer_, label),
        lambda stored: stored.scorer.score(stored.encoder.transform(probe), classes),
        method.scorer_.score(X, classes),
    )
    return Weights(method.weights_kind_, weights_table(data, mean_one(weights), raw_weight=raw), scorer)
