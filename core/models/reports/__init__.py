"""The shapes of the reports. They are plain JSON values, in which a figure that is not finite is None.

A section that a lower folder builds is declared there, and exported here.
"""

from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot read the one in `typing`.

from steelyard.core.diagnostics.report import ColumnGap as ColumnGap
from steelyard.core.diagnostics.report import ShiftReport as ShiftReport
from steelyard.core.errors import Notice
from steelyard.core.transfer.report import CandidateScore as CandidateScore
from steelyard.core.transfer.report import Score as Score
from steelyard.core.transfer.report import SiteScore as SiteScore
from steelyard.core.transfer.report import SourceWorth as SourceWorth
from steelyard.core.transfer.report import TargetEstimate as TargetEstimate
from steelyard.core.transfer.report import TimeFindings as TimeFindings
from steelyard.core.transfer.report import TransferReport as TransferReport
from steelyard.core.wording import Figure as Figure
from steelyard.core.wording import Interval as Interval

Value: TypeAlias = bool | int | float | str | None


class ReportWarning(TypedDict):
    code: str
    message: str
    columns: list[str]


def as_warnings(notices: Iterable[Notice]) -> list[ReportWarning]:
    return [{"code": one.code, "message": one.message, "columns": list(one.columns)} for one in notices]


class ColumnTerms(TypedDict, total=False):
    name: str
    values: dict[str, Value]
    factor: float
    offset: float


class Mappings(TypedDict, total=False):
    """In the form that a job takes. Where sources differ, each has its own."""

    mapping: dict[str, ColumnTerms]
    suggested_mapping: dict[str, ColumnTerms]


class ReportSample(TypedDict):
    rows: int
    labelled_rows: int
    of_labelled_rows: int
    weights: list[float]
    """The fewest and the most rows that one of the sample stands for."""
    whole_groups: bool
    summary: str


class ReportDomain(Mappings):
    name: str
    dataset: str | None
    """None for a target that is given as margins."""
    rows: int
    sample: NotRequired[ReportSample]
    """What the job took of a table that was too large to load."""
    added: NotRequired[dict[str, int]]
    """What a target's later data sets brought: `labels`, `changed_labels` and `rows`."""


class Feature(TypedDict):
    name: str
    type: str


class Trust(TypedDict):
    """Whether the weights can be trusted. `reasons` has a sentence for each doubt."""

    verdict: Literal["trust", "take_care", "do_not_trust"]
    reasons: list[str]


class Conclusion(TypedDict):
    """What the page and the command lead with."""

    tone: Literal["good", "bad", "unsure", "plain"]
    headline: str
    detail: str
    next_step: str


class Compared(TypedDict):
    model: Figure
    guess: Figure


class Baseline(TypedDict):
    """The model beside one `guess` for every row: the commonest or cheapest class, or the average."""

    rows: int
    guess: Value
    metrics: dict[str, Compared]
    sentence: str


class ValueAxis(TypedDict, total=False):
    values: list[Value]
    edges: list[Value]


class Distribution(ValueAxis):
    name: str
    type: str
    source: list[float]
    target: list[float]
    weighted: NotRequired[list[float]]
    missing: dict[str, float]


class WordGap(TypedDict):
    word: str
    source: float
    target: float


class WordGaps(TypedDict):
    name: str
    more_in_source: list[WordGap]
    more_in_target: list[WordGap]


class WeightsSummary(TypedDict):
    kind: str
    effective_sample_size: Figure
    design_effect: NotRequired[Figure]
    quantiles: dict[str, Figure]
    histogram: dict[str, list[float]]


class MarginReport(TypedDict):
    name: str
    value: str
    wanted: Figure
    before: Figure
    after: Figure


class OutcomeMean(TypedDict):
    name: str
    before: Figure
    after: Figure
    interval: Interval
    target_values: NotRequired[int]
    """How many of the target's own values `after` rests on."""


class ListedRow(TypedDict):
    dataset: str
    row_id: Value
    value: Figure


class ListedRows(TypedDict):
    by: Literal["weight", "usefulness"]
    most_useful: list[ListedRow]
    least_useful: list[ListedRow]


class Confusion(TypedDict):
    actual: Value
    predicted: Value
    rows: int
    share: float


class CalibrationBin(TypedDict):
    rows: int
    probability: float
    observed: float
    interval: Interval


class TopOfList(TypedDict):
    share: float
    rows: int
    precision: float
    interval: Interval
    lift: float


ClassLift = TypedDict("ClassLift", {"class": Value, "share": float, "top": list[TopOfList]})


ClassScores = TypedDict(
    "ClassScores",
    {
        "class": Value,
        "rows": int,
        "precision": Figure,
        "precision_interval": Interval,
        "recall": Figure,
        "recall_interval": Interval,
    },
)


class DecisionTables(TypedDict, total=False):
    per_class: list[ClassScores]
    confusion: list[Confusion]
    calibration: list[CalibrationBin]
    lift: list[ClassLift]


class ImportantColumn(TypedDict):
    name: str
    effect: Figure


class DifferingColumn(TypedDict):
    name: str
    p_value: Figure


class LabelEstimate(TypedDict):
    """The label's mean over the target's rows, or a class's share. `segment` is null for the whole target."""

    name: str
    segment: dict[str, Value] | None
    rows: int
    labels: int
    value: Figure
    interval: Interval


class ModelFindings(DecisionTables, total=False):
    baseline: Baseline
    estimates: list[LabelEstimate]
    important_columns: list[ImportantColumn]
    differing_columns: list[DifferingColumn]
    sites: list[SiteScore]


class LabelSummary(TypedDict):
    task: Literal["classification", "regression"]
    label: str
    classes: list[Value]
    target_labels: int


class Suggested(TypedDict):
    rows: int
    unlabelled_rows: int


class Report(TypedDict):
    """What every job reports."""

    method: str
    params: dict[str, Any]
    details: dict[str, Any]
    warnings: list[ReportWarning]


class WeightsReport(Report, Mappings):
    conclusion: NotRequired[Conclusion]
    trust: NotRequired[Trust]
    sources: list[ReportDomain]
    target: ReportDomain
    features: list[Feature]
    shift: NotRequired[ShiftReport]
    distributions: NotRequired[list[Distribution]]
    words: NotRequired[list[WordGaps]]
    weights: NotRequired[WeightsSummary]
    rows: NotRequired[ListedRows]
    margins: NotRequired[list[MarginReport]]
    outcomes: NotRequired[list[OutcomeMean]]


class Comparison(TypedDict):
    """With the job's `against`. `difference` is this model's held-out score less that model's."""

    verdict: str
    """`better`, `worse`, `no_clear_difference` or `unknown`."""
    sentence: str
    rows: NotRequired[int]
    metric: NotRequired[str]
    difference: NotRequired["Measured"]


class TrainReport(WeightsReport, LabelSummary, ModelFindings, TimeFindings):
    transfer: NotRequired[TransferReport]
    suggested: NotRequired[Suggested]
    comparison: NotRequired[Comparison]


class GenerateReport(Report, LabelSummary, Mappings):
    pass


class RelationalReport(Report):
    summary: str
    clauses: list[dict[str, Any]]


class Measured(TypedDict):
    """With a 95% interval, which is null for a single row or group."""

    value: Figure
    interval: Interval


class SegmentScores(TypedDict):
    segment: dict[str, Value]
    rows: int
    metrics: dict[str, Measured]
    difference: NotRequired[dict[str, Measured]]


class Evaluation(DecisionTables):
    """`difference` is this model's score less the other's, paired by row."""

    rows: int
    metrics: dict[str, Measured]
    difference: NotRequired[dict[str, Measured]]
    baseline: NotRequired[Baseline]
    segments: NotRequired[list[SegmentScores]]
    warnings: list[ReportWarning]


class ColumnDrift(TypedDict):
    """`gap` is the largest difference between the two in a share of rows, from 0 to 1."""

    name: str
    gap: float
    shifted: bool


class ExpectedScore(TypedDict):
    """What a model with a time column should score on new rows, beside its `backtest` score."""

    metric: str
    value: Figure
    interval: Interval
    backtest: Figure
    sentence: str


class DriftReport(TypedDict):
    """`rows` were compared, since a large table is sampled. The largest gap comes first.

    `pairs` are columns that did not move alone, but no longer go together as they did.
    """

    verdict: Literal["no_shift", "shifted"]
    rows: int
    columns: list[ColumnDrift]
    pairs: list[list[str]]
    expected: NotRequired[ExpectedScore]
    warnings: list[ReportWarning]
