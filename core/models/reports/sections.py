"""The shapes of the reports. They are plain JSON values, in which a figure that is not finite is None."""

from typing import Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot read the one in `typing`.

from steelyard.core.labels import Task

Figure: TypeAlias = float | None
Interval: TypeAlias = list[Figure] | None
Value: TypeAlias = bool | int | float | str | None


class ReportWarning(TypedDict):
    code: str
    message: str
    columns: list[str]


class ReportDomain(TypedDict):
    name: str
    dataset: str | None
    """None for a target that is given as margins."""
    rows: int


class Feature(TypedDict):
    name: str
    type: str


class ColumnGap(TypedDict):
    name: str
    before: Figure
    after: Figure


class ShiftReport(TypedDict):
    verdict: Literal["no_shift", "correctable", "no_overlap", "too_little_data"]
    domain_auc: Figure
    effective_sample_size: Figure
    effective_sample_share: Figure
    design_effect: NotRequired[Figure]
    columns: list[ColumnGap]
    responsible_columns: NotRequired[list[str]]
    outside_support: NotRequired[Figure]
    mmd: NotRequired[dict[str, Figure]]
    kl_divergence: NotRequired[dict[str, Figure]]


class Distribution(TypedDict):
    name: str
    type: str
    values: NotRequired[list[Value]]
    edges: NotRequired[list[Value]]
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


class ListedRow(TypedDict):
    dataset: str
    row_id: Value
    value: Figure


class ListedRows(TypedDict):
    by: Literal["weight", "usefulness"]
    most_useful: list[ListedRow]
    least_useful: list[ListedRow]


class Score(TypedDict):
    score: Figure
    interval: Interval
    source_score: NotRequired[Figure]
    source_interval: NotRequired[Interval]


class CandidateScore(Score):
    name: str
    share: float
    dropped: bool


class SourceWorth(TypedDict):
    name: str
    usefulness: Figure
    used: bool


class TargetEstimate(TypedDict):
    metric: str
    value: Figure
    interval: Interval
    confidence: NotRequired[float]
    sampling_interval: NotRequired[Interval]
    effective_sample_size: Figure
    assumption: str


class TransferReport(TypedDict):
    verdict: Literal["helps", "hurts", "no_clear_difference", "unknown"]
    sentence: str
    metric: str
    gain: Figure
    interval: Interval
    confidence: NotRequired[float]
    more_labels: NotRequired[int | None]
    model: Score
    target_only: NotRequired[Score]
    estimate: NotRequired[TargetEstimate | None]
    candidates: list[CandidateScore]
    sources: list[SourceWorth]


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


class DecisionTables(TypedDict, total=False):
    confusion: list[Confusion]
    calibration: list[CalibrationBin]
    lift: list[ClassLift]


class ImportantColumn(TypedDict):
    name: str
    effect: Figure


class DifferingColumn(TypedDict):
    name: str
    p_value: Figure


class Report(TypedDict):
    """What every job reports."""

    method: str
    params: dict[str, Any]
    details: dict[str, Any]
    warnings: list[ReportWarning]


class WeightsReport(Report):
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


class TrainReport(WeightsReport, DecisionTables):
    task: Task
    label: str
    classes: list[Value]
    target_labels: int
    transfer: NotRequired[TransferReport]
    important_columns: NotRequired[list[ImportantColumn]]
    differing_columns: NotRequired[list[DifferingColumn]]
    suggested: NotRequired[dict[str, int]]
