"""The shape of a report's `transfer`, from a trainer that tests what the source was worth."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from steelyard.core.wording import Figure, Interval

TransferVerdict = Literal["helps", "hurts", "no_clear_difference", "unknown"]
HEADLINES: dict[TransferVerdict, str] = {
    "helps": "The source helps",
    "hurts": "The source hurts",
    "no_clear_difference": "The source makes no clear difference",
    "unknown": "Whether the source helps is unknown",
}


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


class JudgedGain(TypedDict):
    verdict: TransferVerdict
    sentence: str
    metric: str
    gain: Figure
    interval: Interval
    confidence: NotRequired[float]
    more_labels: NotRequired[int | None]


class TransferReport(JudgedGain):
    model: Score
    target_only: NotRequired[Score]
    estimate: NotRequired[TargetEstimate | None]
    candidates: list[CandidateScore]
    sources: list[SourceWorth]


class Stretch(TypedDict):
    """Predicted from the rows up to `fitted_until`. Times are ISO dates, or a counting column's numbers."""

    start: str | float
    end: str | float
    rows: int
    score: Figure
    fitted_until: str | float
    recent_only: Figure
    """The score of the recent rows alone."""


class TimeSummary(TypedDict):
    columns: list[str]
    sentence: str
    """How far back is worth keeping."""
    keep_from: str | float
    """Rows from here on carry nine tenths of the weight."""
    tested_until: str | float
    """Predictions beyond this lie further ahead than any stretch did."""
    cycles: list[str]
    trend_carried: float
    """The share of the recent trend that predictions continue."""


class TimeFindings(TypedDict, total=False):
    backtest: list[Stretch]
    time: TimeSummary


class SiteScore(Score):
    """`alone` is the score from its own labels. `like` names the sites that differ least from it."""

    name: str
    rows: int
    labels: int
    alone: Figure
    like: list[str]


class ValuedRow(TypedDict):
    row: int
    usefulness: float


class ValuedRows(TypedDict):
    """By their places among the source rows that the trainer was given."""

    helpful_rows: list[ValuedRow]
    misleading_rows: list[ValuedRow]
