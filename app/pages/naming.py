"""How the service names its own things: data sets, cells, times and a job's inputs."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from steelyard.app.printable import printable
from steelyard.core.errors import as_typed
from steelyard.core.wording import in_words

DATASET_ID = re.compile(r"\bds_[0-9a-f]{24}\b")
_SOME_ROWS = re.compile(rf"({DATASET_ID.pattern}) where (?={{)")
QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
"""A user's text within a message, which quotes it as Python does."""
LONGEST_NAME = 200


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def cell(value: Any) -> str:
    """A name or a value in full. Only a very long one loses its middle, as names mostly differ at an end."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # Thousands are marked only from five digits, which spares years.
        return f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"
    text, half = printable("" if value is None else value), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def unescaped(message: str) -> str:
    """Without the backslashes that quoting put into the user's text."""
    return QUOTED.sub(lambda found: re.sub(r"\\(['\\])", r"\1", found[0]), as_typed(message))


def reading_note(note: Mapping[str, Any]) -> str:
    """A note on how a file was read, after the columns that it is about unless it names them itself."""
    columns = [as_typed(repr(column)) for column in note["columns"]]
    if all(column[:20] in note["message"] for column in columns):
        return str(note["message"])
    return f"{in_words(columns)}: {note['message']}"


def with_names(text: str, names: Mapping[str, str]) -> str:
    """Data sets' names in place of their ids. Those that share a name are numbered."""
    uses, seen, own = Counter(names.values()), Counter[str](), {}
    for id_, name in names.items():
        seen[name] += 1
        own[id_] = name if uses[name] == 1 else f"{name} ({seen[name]})"
    return DATASET_ID.sub(lambda found: own.get(found[0], found[0]), with_conditions(text))


def domains(request: Mapping[str, Any], side: str) -> list[dict[str, Any]]:
    """A job's `source` or `target`, as a list of `{"dataset", "where"}`."""
    given = request.get(side) or []
    spelled_out = given if isinstance(given, list) else [given]
    return [{"dataset": one} if isinstance(one, str) else one for one in spelled_out]


def side_title(request: Mapping[str, Any], side: str) -> str:
    """Such as "ds_a (site: leeds or york) and ds_b"."""
    return in_words([_rows_title(one["dataset"], one.get("where")) for one in domains(request, side)])


def with_conditions(text: str) -> str:
    """Words in place of the JSON by which a message or a report names some rows of a data set."""
    with contextlib.suppress(ValueError):
        if found := _SOME_ROWS.search(text):
            where, end = json.JSONDecoder().raw_decode(text, found.end())
            return text[: found.start()] + _rows_title(found[1], where) + with_conditions(text[end:])
    return text


def _rows_title(dataset: str, where: Mapping[str, Any] | None) -> str:
    said = "; ".join(f"{name}: {_condition(one)}" for name, one in (where or {}).items())
    return f"{dataset} ({said[:200]})" if said else dataset


def _condition(given: Any) -> str:
    if not isinstance(given, dict):
        values = given if isinstance(given, list) else [given]
        return in_words(["empty" if one is None else cell(one) for one in values], "or")
    low, high, others = given.get("min"), given.get("max"), given.get("other_than", [])
    is_before = high is not None and others == [high]
    parts = [
        f"from {cell(low)}" * (low is not None),
        f"{'before' if is_before else 'up to'} {cell(high)}" * (high is not None),
        f"not {_condition(others)}" * (others != [] and not is_before),
    ]
    return ", ".join(filter(None, parts))
