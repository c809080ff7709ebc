"""A job's report, put together from what its steps found."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Any, TypeVar, cast

import numpy as np
import orjson

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.mapping.terms import TableMapping
from steelyard.core.align.where import Part
from steelyard.core.diagnostics.shift import Shift
from steelyard.core.errors import Notice
from steelyard.core.features.encoded import Encoded
from steelyard.core.method import Method
from steelyard.core.models.reports import (
    ColumnTerms,
    LabelSummary,
    Mappings,
    ModelFindings,
    Report,
    ReportDomain,
    TrainReport,
    WeightsReport,
    as_warnings,
)
from steelyard.core.models.reports.distributions import distributions
from steelyard.core.models.reports.rows import RowWeights, weights_summary
from steelyard.core.models.reports.trust import with_trust
from steelyard.core.models.reports.word_gaps import word_gaps
from steelyard.core.screen.keys import KEY, RUNNING_NUMBER
from steelyard.core.transfer.base import Trainer

Section = TypeVar("Section")


def method_report(method: Method, details: dict[str, Any], notices: Iterable[Notice]) -> Report:
    """A warning that was given twice stands once."""
    warnings = as_warnings({(notice.code, notice.message): notice for notice in notices}.values())
    return {"method": method.name, "params": method.get_params(), "details": details, "warnings": warnings}


def trainer_report(method: Trainer, params: dict[str, Any], notices: Iterable[Notice]) -> Report:
    """`params` are as the user gave them, and `transfer` is a section of its own."""
    details = {key: value for key, value in method.details_.items() if key != "transfer"}
    return {**method_report(method, details, notices), "params": params}


def label_summary(labels: Labels) -> LabelSummary:
    label, known = labels.label, int(np.count_nonzero(~np.isnan(labels.target)))
    return {"task": label.task, "label": label.name, "classes": label.classes, "target_labels": known}


def domains_report(
    about: Report, tables: AlignedTables, data: Encoded, shift: Shift | None, weights: RowWeights | None
) -> WeightsReport:
    """What weights and train jobs share: the inputs, how they differ, and what the weights do about it."""
    report: WeightsReport = {
        **about,
        **mappings(tables.sources),
        "sources": [
            {**_domain(part), **mappings([part] if tables.sources[1:] else [])} for part in tables.sources
        ],
        "target": _domain(tables.target),
        "features": [{"name": one["name"], "type": one["type"]} for one in data.encoder.describe()],
    }
    if tables.is_one_table and (sample := report["sources"][0].pop("sample", None)):
        # Both sides came of one sample, and each stands for its own part of the table.
        report["sources"][0]["rows"] = sample["of_labelled_rows"]
        report["target"]["rows"] -= sample["of_labelled_rows"]
    if tables.added:
        report["target"]["added"] = dict(tables.added)
    values = None if weights is None else weights.weights
    if shift is not None:
        is_weighted = values is not None and values.any()
        report["shift"] = shift.report(values if is_weighted else data.source.features.weight)
        if names := _not_compared(tables, data):
            report["shift"]["not_compared"] = names
        report["distributions"] = distributions(data, report["shift"]["columns"], values)
    if words := word_gaps(data):
        report["words"] = words
    if weights is not None:
        report["weights"] = weights_summary(weights)
    return report


def _not_compared(tables: AlignedTables, data: Encoded) -> list[str]:
    """The columns left out, but for keys, and the target's own: the tables may differ in any of them."""
    features = {field.name for field in data.encoder.fields}
    notices = [each for each in tables.notices if each.code in ("one_sided_column", "id_like_column")]
    traits = [each for each in notices if not any(why in each.message for why in (KEY, RUNNING_NUMBER))]
    new = [name for each in tables.notices if each.code == "target_only_column" for name in each.columns]
    return [name for each in traits for name in each.columns if name not in features] + list(
        dict.fromkeys(new)
    )


def mappings(sources: list[Part]) -> Mappings:
    """Each column's entry, where all the sources that have the column agree on it."""

    def agreed(own: list[TableMapping]) -> dict[str, ColumnTerms]:
        return {
            name: cast(ColumnTerms, change.as_json())
            for name, change in ChainMap(*own).items()
            if all(
                each.get(name) == change
                for each, part in zip(own, sources, strict=True)
                if name in part.stored
            )
        }

    found: Mappings = {}
    if applied := agreed([part.mapping or {} for part in sources]):
        found["mapping"] = applied
    if suggested := agreed([part.suggested for part in sources]):
        found["suggested_mapping"] = suggested
    return found


def train_report(
    method: Trainer, domains: WeightsReport, labels: Labels, findings: ModelFindings
) -> TrainReport:
    report: TrainReport = {**domains, **label_summary(labels), **findings, **(method.time_ or {})}
    if method.transfer_:
        report["transfer"] = method.transfer_
    return with_trust(plain(report))


def plain(section: Section) -> Section:
    """As JSON would give it back: with no numpy values, and None for what is not finite."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    copy: Section = orjson.loads(orjson.dumps(section, lambda array: array.tolist(), options))
    return copy


def _domain(part: Part) -> ReportDomain:
    domain: ReportDomain = {"name": part.name, "dataset": part.dataset, "rows": part.rows}
    if drawn := part.drawn:
        (kept, labelled), least, most = drawn.labelled, float(drawn.weight.min()), float(drawn.weight.max())
        summary = f"Took a sample of {len(drawn.places):,} of the {part.whole.rows:,} rows of {part.title}"
        summary += ", in whole groups" * drawn.whole_groups
        if labelled and (kept == labelled or labelled < part.whole.rows):
            summary += (
                f", with {'all' if kept == labelled else f'{kept:,} of'} its {labelled:,} labelled rows"
            )
        summary += "." + " Weights undo the larger share that was kept of rare rows." * (least < most)
        domain["rows"] = part.whole.rows
        domain["sample"] = {
            "rows": len(drawn.places),
            "labelled_rows": kept,
            "of_labelled_rows": labelled,
            "weights": [least, most],
            "whole_groups": drawn.whole_groups,
            "summary": summary,
        }
    return domain
