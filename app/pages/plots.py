"""The report's plots. Each takes a part of the JSON report and gives SVG; call them inside `drawing`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from steelyard.app.pages.canvas import (
    LETTER_PIXELS,
    SOURCE,
    TARGET,
    WEIGHTED,
    as_svg,
    new_axes,
    shorten,
    width_of,
)

THIRD, HALF, HEIGHT = 310, 480, 180
"""Of the page's width, and a plot's usual height, in pixels."""


def distribution(column: dict[str, Any], weighted: bool) -> Markup:
    column = {key: value for key, value in column.items() if weighted or key != "weighted"}
    axes = _by_size(column) if "edges" in column else _by_value(column)
    return as_svg(axes, f"The distribution of {column['name']} in the source and the target")


def _by_size(column: dict[str, Any]) -> Axes:
    axes, edges = new_axes(THIRD, HEIGHT, 40), column["edges"]
    # Drawn by position, so that dates and numbers of any size fare alike.
    places = np.linspace(0, 1, len(edges))
    axes.stairs(column["source"], places, fill=True, color=SOURCE, alpha=0.5)
    for side, colour in (("target", TARGET), ("weighted", WEIGHTED)):
        if side in column:
            axes.stairs(column[side], places, color=colour, linewidth=2, baseline=None)
    if isinstance(edges[0], str):
        chosen = [len(edges) // 6, len(edges) - 1 - len(edges) // 6]
        days_differ = edges[chosen[0]][:10] != edges[chosen[1]][:10]
        axes.set_xticks(places[chosen], [edges[at][: 10 if days_differ else 19] for at in chosen])
    else:
        low, high = edges[0], edges[-1]
        ticks = _round_values(low, high, 6)
        if sum(len(_exact(tick)) + 2 for tick in ticks) * LETTER_PIXELS > THIRD - 50:
            ticks = _round_values(low + (high - low) / 12, high - (high - low) / 12, 3)
        axes.set_xticks([(tick - low) / (high - low or 1) for tick in ticks], list(map(_exact, ticks)))
    axes.set(xlim=(0, 1), ylim=(0, None))
    _scale(axes.yaxis, 4, shares=True)
    return axes


def _by_value(column: dict[str, Any]) -> Axes:
    names = [_exact(one) if isinstance(one, float) else one for one in column["values"]]
    names = [str(name).lower() if isinstance(name, bool) else name for name in names]
    axes, rows = _named_rows(THIRD, names, pixels=17, least_height=HEIGHT)
    axes.barh(rows, column["source"], min(0.7, 0.2 * len(names)), color=SOURCE, alpha=0.5)
    axes.plot(column["target"], rows, "|", color=TARGET, markersize=16, markeredgewidth=3, clip_on=False)
    if "weighted" in column:
        axes.plot(column["weighted"], rows, "o", color=WEIGHTED, markersize=7, clip_on=False)
    axes.set_xlim(0, None)
    _scale(axes.xaxis, 4, shares=True)
    return axes


def gaps(columns: list[dict[str, Any]], weighted: bool, reach: float = 0) -> Markup:
    axes, rows = _named_rows(HALF, [column["name"] for column in columns])
    before, after = ([column[when] for column in columns] for when in ("before", "after"))
    axes.barh(rows, before, 0.65, color=SOURCE, alpha=0.5)
    if weighted:
        axes.barh(rows, after, 0.3, color=WEIGHTED)
    axes.set_xlim(0, max(0.1, reach, *before, *after) * 1.04)
    _scale(axes.xaxis, 5)
    return as_svg(axes, "Each column's gap between the source and the target")


def weights(histogram: dict[str, Any]) -> Markup:
    axes, edges = new_axes(HALF, 200, 40), np.array(histogram["edges"])
    shares = np.array(histogram["counts"]) / sum(histogram["counts"])
    axes.stairs(shares, edges, fill=True, color=WEIGHTED, alpha=0.85)
    axes.axvline(1, color=SOURCE, linewidth=1.5, linestyle="--")
    axes.set_xlim(0, max(edges[-1], 1) * 1.03)
    _scale(axes.xaxis, 6, grid=False)
    _scale(axes.yaxis, 4, shares=True)
    return as_svg(axes, "The distribution of the weights")


def candidates(transfer: dict[str, Any], higher_is_better: bool) -> Markup:
    """The served model and the target's labels alone, then the scored candidates, best first."""
    scored = [one for one in transfer["candidates"] if one["score"] is not None]
    scored.sort(key=lambda one: (one["dropped"], -one["score"] if higher_is_better else one["score"]))
    leaders = {"model": ("The served blend", WEIGHTED), "target_only": ("Target labels alone", TARGET)}
    entries = [
        (*leaders[key], transfer[key]) for key in leaders if transfer.get(key, {}).get("score") is not None
    ]
    entries += [(one["name"].replace("_", " "), SOURCE, one) for one in scored]
    axes, rows = _named_rows(HALF, [name for name, _, _ in entries], pixels=20)
    for row, (_, colour, one) in zip(rows, entries, strict=True):
        axes.plot(one["interval"] or [], [row, row] if one["interval"] else [], color=colour)
        axes.plot(one["score"], row, "x" if one.get("dropped") else "o", color=colour, markersize=7)
    # One wild interval must not squeeze all the others into a dot.
    scores = [one["score"] for _, _, one in entries]
    spans = [one["interval"][1] - one["interval"][0] for _, _, one in entries if one["interval"]]
    if spans and (reach := 1.5 * float(np.median(spans))):
        low, high = axes.get_xlim()
        axes.set_xlim(max(low, min(scores) - reach), min(high, max(scores) + reach))
    _scale(axes.xaxis, 4)
    return as_svg(axes, "Each candidate's held-out score, with its interval")


def curve(
    values: Sequence[float | None],
    description: str,
    *,
    shares: bool = False,
    log: bool = False,
    wide: bool = True,
) -> Markup:
    axes = new_axes(HALF if wide else THIRD, HEIGHT, 56)
    y = np.array(values, float)
    axes.plot(np.arange(1, len(y) + 1), y, color=WEIGHTED, marker="o" if len(y) < 25 else "", markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    positive = y[y > 0]
    if log and len(positive) and positive.max() > 30 * positive.min():
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.grid(True)
    else:
        if shares:
            axes.set_ylim(0, None)
        _scale(axes.yaxis, 4, shares=shares)
    return as_svg(axes, description)


def _named_rows(
    width: int, names: Sequence[object], pixels: int = 24, least_height: int = 0
) -> tuple[Axes, list[int]]:
    labels = [shorten(name, width // 18) for name in names]
    left = 12 + LETTER_PIXELS * max(map(width_of, labels), default=0)
    axes, rows = new_axes(width, max(least_height, 40 + pixels * len(names)), left), list(range(len(names)))
    axes.set_yticks(rows, labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return axes, rows


def _scale(axis: Any, steps: int, *, shares: bool = False, grid: bool = True) -> None:
    axis.set_major_locator(MaxNLocator(steps, steps=[1, 2, 5, 10]))
    plain = FuncFormatter(lambda value, _: f"{round(value, 15) + 0:,.6g}")
    axis.set_major_formatter(PercentFormatter(1, 0) if shares else plain)
    axis.grid(grid)


def _round_values(low: float, high: float, steps: int) -> list[float]:
    ticks = MaxNLocator(steps, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]


def _exact(value: float) -> str:
    """Thousands are marked only from five digits, which spares years."""
    return f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"
