"""Where values lie along a chart's side, in percent of it, and which of them get a label.

A chart stretches and its text does not, so labels are chosen to fit the narrowest that it gets.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from steelyard.app.pages.naming import cell

NARROWEST, LETTER, SPACE = 230, 7.5, 10
"""In pixels."""
UNITS = ((1e12, "tn"), (1e9, "bn"), (1e6, "M"), (1e3, "k"))
SHORT_FROM, SHORT_LETTERS = 1e5, 6


@dataclass(frozen=True)
class Tick:
    place: float
    label: str

    def span(self, pixels: float) -> tuple[float, float]:
        width = len(self.label) * LETTER
        start = self.place / 100 * pixels - width * {"start": 0, "middle": 0.5, "end": 1}[self.anchor]
        return start, start + width

    @property
    def anchor(self) -> str:
        """A label near an end turns inward, so that it stays within the chart."""
        reach = 100 * (len(self.label) * LETTER / 2 - SPACE) / NARROWEST
        return "start" if self.place < reach else "end" if self.place > 100 - reach else "middle"


def fit(ticks: Iterable[Tick], pixels: float = NARROWEST) -> bool:
    spans = sorted(tick.span(pixels) for tick in ticks)
    return all(left[1] + SPACE <= right[0] for left, right in pairwise(spans))


def those_that_fit(wanted: Iterable[Tick]) -> list[Tick]:
    """The earlier ones have the first claim to room."""
    kept: list[Tick] = []
    for tick in wanted:
        kept += [tick] if fit([*kept, tick]) else []
    return kept


def as_numbers(values: Sequence[float]) -> list[str]:
    """Large ones as 1.5M, where that loses nothing."""
    largest = max(map(abs, values), default=0)
    for size, unit in UNITS:
        short = [f"{value / size:.12g}{unit}" if value else "0" for value in values]
        if largest >= max(size, SHORT_FROM) and max(map(len, short)) <= SHORT_LETTERS:
            return short
    return [cell(float(value)) for value in values]


def as_percent(values: Sequence[float]) -> list[str]:
    return [f"{100 * value:.6g}%" for value in values]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    spell: Callable[[Sequence[float]], list[str]] = as_numbers

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(100 * min(max(share, 0), 1), 2)

    def ticks(self, most: int = 6, pixels: float = NARROWEST, least_step: float = 0) -> list[Tick]:
        """The finest round values whose labels fit side by side."""
        if not 0 < self.high - self.low < math.inf:
            return [Tick(50, self.spell([self.low])[0])]
        finer: list[Tick] = []
        for step in _round_steps(max((self.high - self.low) / most, least_step)):
            multiples = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
            values = [float(f"{multiple * step:.15g}") for multiple in multiples]
            ticks = list(map(Tick, map(self.place, values), self.spell(values)))
            if fit(ticks, pixels):
                break
            finer = ticks
        return ticks or finer[:1]

    def levels(self) -> list[Tick]:
        """For an upright axis, whose labels do not compete for width."""
        return self.ticks(4, 100 * NARROWEST)


def _round_steps(least: float) -> Iterator[float]:
    for power in count(math.floor(math.log10(least))):
        yield from (step for digit in (1, 2, 5) if (step := digit * 10.0**power) >= least)
