"""Numbers, names and lists as people read them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

METRIC_TITLES = {
    "auc": "AUC",
    "f1": "F1",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "brier": "Brier score",
}

_DATASET_ID = re.compile(r"\bds_[0-9a-f]{24}\b")


def number(value: Any) -> str:
    """Three significant digits, but all of a count's."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def interval(ends: Sequence[float | None] | None) -> str:
    return " to ".join(map(number, ends)) if ends else number(None)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric.replace("_", " "))


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def with_names(text: str, names: Mapping[str, str]) -> str:
    """Data sets' names in place of their ids, except where two share a name."""
    everyone = list(names.values())
    own = {id_: name for id_, name in names.items() if everyone.count(name) == 1}
    return _DATASET_ID.sub(lambda found: own.get(found[0], found[0]), text)


def input_ids(request: Mapping[str, Any], side: str) -> list[str]:
    """The data sets of a job's `source` or `target`."""
    given = request.get(side) or []
    domains = given if isinstance(given, list) else [given]
    return list(dict.fromkeys(one if isinstance(one, str) else one["dataset"] for one in domains))
