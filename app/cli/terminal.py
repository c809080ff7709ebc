"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer

from steelyard.app.cli.options import read_names
from steelyard.app.pages.naming import unescaped, with_names
from steelyard.app.printable import printable
from steelyard.core.models.reports.conclusion import conclusion

COLOURS = {"good": "green", "bad": "red", "unsure": "yellow", "plain": None}
_FIELD = re.compile(r"`([a-z_]+)(=[^`]*)?`")
_REFUSED_FIELD = re.compile(r"(?:^|(?<=[:;] ))([a-z_]+)(?=: )")

OPTIONS: set[str] = set()
"""The commands' options, such as `--id-column`. `main` fills it in."""


def say(text: str = "", *, aside: bool = False, **style: Any) -> None:
    typer.echo(typer.style(printable(text), **style) if style else printable(text), err=aside)


def show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def as_options(message: str) -> str:
    """With the request's fields that it names spelled as the command's options."""

    def quoted(found: re.Match[str]) -> str:
        option = _option(found[1])
        if option and option.startswith("--read "):
            return f"`{option}{found[2] or '=...'}`"
        return f"`{option}`" if option and not found[2] else found[0]

    return _REFUSED_FIELD.sub(lambda found: _option(found[1]) or found[0], _FIELD.sub(quoted, message))


def _option(field: str) -> str | None:
    """An option that is repeated has a list's name in the singular."""
    option = f"--{field.replace('_', '-')}"
    if own := [one for one in (option, option.removesuffix("s")) if one in OPTIONS]:
        return own[0]
    return f"--read {field}" if field in read_names() else None


def to_the_minute(time: str) -> str:
    return time[:16].replace("T", " ")


def show_notices(title: str, notices: Iterable[Mapping[str, Any]], names: Mapping[str, str]) -> None:
    for notice in notices:
        say(
            f"{title}: {as_options(with_names(unescaped(notice['message']), names))}", aside=True, fg="yellow"
        )


def show_verdicts(kind: str, report: dict[str, Any], names: Mapping[str, str]) -> None:
    show_notices("Warning", report.get("warnings", []), names)
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    verdict = conclusion(kind, report)
    say()
    say(f"{verdict.headline}.", bold=True, fg=COLOURS[verdict.tone])
    beside = report.get("baseline", {}).get("sentence", "") if kind == "train" else ""
    step = verdict.next_step and f"Next: {verdict.next_step}"
    for text in (verdict.detail, beside, report.get("time", {}).get("sentence", ""), step):
        for line in textwrap.wrap(printable(with_names(text, names)), width):
            say(line)
    say()


def show_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
