"""The geometry of the report's charts, from parts of the JSON report. `charts.html` writes it as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from steelyard.app.pages.report.axes import Axis, Tick, as_numbers, as_percent, those_that_fit
from steelyard.core.models.reports.scores import TransferScores

Point = tuple[float, float]
DOTTED_POINTS = 25


@dataclass(frozen=True)
class Plot:
    """Places are percentages, from the left and from the bottom."""

    across: list[Tick]
    up: list[Tick]
    lines: dict[str, list[Point]]
    """By the classes that give each its look."""
    dots: list[Point] = field(default_factory=list)
    whiskers: list[tuple[float, float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class ScoreLine:
    name: str
    role: str
    """The class that gives it a colour."""
    score: float
    interval: list[float] | None
    dropped: bool


def from_zero(values: Iterable[float | None], least: float = 0) -> Axis:
    return Axis(0, max(least, *(value or 0 for value in values), 0) * 1.03 or 1, as_percent)


def distribution(column: dict[str, Any], weighted: bool) -> Plot:
    """Bins are drawn by position, so that dates and numbers of any size fare alike."""
    edges = column["edges"]
    sides = {"source area": column["source"], "target": column["target"]}
    sides |= {"weighted": column["weighted"]} if weighted and "weighted" in column else {}
    return _stairs(_dates(edges) if isinstance(edges[0], str) else Axis(edges[0], edges[-1]).ticks(), sides)


def weights(histogram: dict[str, Any]) -> Plot:
    edges, total = histogram["edges"], sum(histogram["counts"])
    sides = {"source area": [count / total for count in histogram["counts"]]}
    sides |= {"weighted": histogram["shares"]} if "shares" in histogram else {}
    wanted = [float(f"{digit}e{power}") for digit in (1, 5, 2) for power in sorted(range(-3, 8), key=abs)]
    values = [value for value in wanted if edges[1] <= value <= edges[-1]]
    places = np.interp(values, edges, np.linspace(0, 100, len(edges))).round(2).tolist()
    return _stairs(those_that_fit(map(Tick, places, (as_numbers([value])[0] for value in values))), sides)


def _stairs(across: list[Tick], sides: dict[str, list[float]]) -> Plot:
    up = from_zero(share for shares in sides.values() for share in shares)

    def steps(look: str, shares: list[float]) -> list[Point]:
        bins = Axis(0, len(shares))
        tops = [(bins.place(at + end), up.place(share)) for at, share in enumerate(shares) for end in (0, 1)]
        return [(0, 0), *tops, (100, 0)] if "area" in look else tops

    return Plot(across, up.levels(), {look: steps(look, shares) for look, shares in sides.items()})


def _dates(edges: list[str]) -> list[Tick]:
    last = len(edges) - 1
    chosen = [0, last, last // 2]
    # Months, days or times: the coarsest that tell the ticks apart.
    letters = next((n for n in (7, 10) if len({edges[at][:n] for at in chosen}) == len(chosen)), 19)
    return those_that_fit(Tick(100 * at / last, edges[at][:letters].replace("T", " ")) for at in chosen)


def curve(values: Sequence[float | None], *, shares: bool = False, log: bool = False) -> Plot:
    known = {step: value for step, value in enumerate(values, 1) if value is not None}
    positive = [value for value in known.values() if value > 0]
    if log and positive and max(positive) > 30 * min(positive):
        known = {step: math.log10(value) for step, value in known.items() if value > 0}
        up = Axis(min(known.values()), max(known.values()), _as_powers)
        levels = up.ticks(5, 10_000, least_step=1)
    else:
        heights = list(known.values()) or [0]
        up = from_zero(heights) if shares else Axis(min(heights), max(heights))
        levels = up.levels()
    across = Axis(1, len(values))
    points = [(across.place(step), up.place(value)) for step, value in known.items()]
    dots = points if len(points) < DOTTED_POINTS else []
    return Plot(across.ticks(least_step=1), levels, {"weighted": points}, dots)


def _as_powers(exponents: Sequence[float]) -> list[str]:
    return [as_numbers([10**exponent])[0] for exponent in exponents]


def calibration(bins: list[dict[str, Any]]) -> Plot:
    axis = Axis(0, 1, as_percent)
    dots = [(axis.place(one["probability"]), axis.place(one["observed"])) for one in bins]
    whiskers = [
        (axis.place(one["probability"]), axis.place(ends[0]), axis.place(ends[1]))
        for one in bins
        if (ends := one["interval"]) and None not in ends
    ]
    return Plot(axis.ticks(), axis.levels(), {"source dashed": [(0, 0), (100, 100)]}, dots, whiskers)


def backtest(stretches: list[dict[str, Any]], scores: TransferScores) -> Plot:
    """The stretches stand evenly apart."""
    looks, across = {"target": "recent_only", "weighted": "score"}, Axis(-0.3, len(stretches) - 0.7)
    values = {look: [scores.value(one[key]) for one in stretches] for look, key in looks.items()}
    known = [value for own in values.values() for value in own if value is not None]
    up = Axis(min([0, *known]), max([0, *known]) * 1.03 or 1)
    lines = {
        look: [(across.place(at), up.place(value)) for at, value in enumerate(own) if value is not None]
        for look, own in values.items()
    }
    ticks = [Tick(across.place(at), str(one["end"]).partition("T")[0]) for at, one in enumerate(stretches)]
    return Plot(those_that_fit(ticks[-1:] + ticks[:-1]), up.levels(), lines, lines["weighted"])


def score_lines(scores: TransferScores, is_forward: bool = False) -> list[ScoreLine]:
    """The served model and the target's labels alone, then the scored candidates, best first."""
    transfer, prefix = scores.transfer, "source_" if scores.are_of_source else ""

    def line(name: str, role: str, scored: Any) -> ScoreLine | None:
        score, ends = scores.value(scored.get(f"{prefix}score")), scores.ends(scored.get(f"{prefix}interval"))
        return None if score is None else ScoreLine(name, role, score, ends, scored.get("dropped", False))

    served = line("The served blend", "weighted", transfer.get("model", {}))
    alone = line(
        "Recent rows alone" if is_forward else "Target labels alone",
        "target",
        transfer.get("target_only", {}),
    )
    others = (line(one["name"].replace("_", " "), "source", one) for one in transfer["candidates"])
    sign = -1 if scores.higher_is_better else 1
    ranked = sorted(filter(None, others), key=lambda one: (one.dropped, sign * one.score))
    return [*filter(None, [served, alone]), *ranked]


def score_axis(entries: list[ScoreLine]) -> Axis:
    """It spans the intervals, except that a wild one must not squeeze all the others into a dot."""
    scores, spans = [one.score for one in entries], [one.interval for one in entries if one.interval]
    reach = 1.5 * median([high - low for low, high in spans] or [0])
    ends = [*scores, *(end for span in spans for end in span)]
    return Axis(max(min(ends), min(scores) - reach), min(max(ends), max(scores) + reach))
