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


class ValuedRow(TypedDict):
    row: int
    usefulness: float


class ValuedRows(TypedDict):
    """By their places among the source rows that the trainer was given."""

    helpful_rows: list[ValuedRow]
    misleading_rows: list[ValuedRow]
