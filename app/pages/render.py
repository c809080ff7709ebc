"""The two pages as HTML. Each is whole in itself: no script, and nothing to fetch."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from steelyard.app.pages import wording
from steelyard.app.pages.verdicts import verdicts, weighs_for_shift
from steelyard.core.selection.metrics import METRICS

_STYLE = files("steelyard.app.pages").joinpath("style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'none'"
)
"""The Content-Security-Policy. The page repeats it, so that it holds for a saved copy too."""

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("steelyard.app.pages", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"style": Markup(_STYLE), "policy": POLICY, "side_title": wording.side_title}
_templates.filters |= {
    name: getattr(wording, name)
    for name in (
        "number",
        "percent",
        "interval",
        "counted",
        "duration",
        "metric_title",
        "listed",
        "with_names",
    )
}
_templates.filters["moment"] = lambda at: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def jobs_page(
    jobs: Sequence[Mapping[str, Any]], names: Mapping[str, str], next_cursor: str | None, *, is_busy: bool
) -> str:
    """`names` are those of the jobs' data sets, by id."""
    template = _templates.get_template("jobs.html")
    return template.render(jobs=jobs, names=names, next_cursor=next_cursor, is_busy=is_busy)


def report_page(
    job: Mapping[str, Any],
    report: dict[str, Any],
    names: Mapping[str, str],
    pictures: Mapping[str, str] | None = None,
    sample: Sequence[Mapping[str, Any]] = (),
) -> str:
    """`pictures` are data URLs by caption, and `sample` the first of the rows that the job made."""
    from steelyard.app.pages import canvas, plots

    kind = job["request"]["kind"]
    metric = METRICS.get(report.get("transfer", {}).get("metric"))
    with canvas.drawing():
        return _templates.get_template("report.html").render(
            job=job,
            kind=kind,
            report=report,
            verdicts=verdicts(kind, report),
            weighs_for_shift=weighs_for_shift(report),
            higher_is_better=metric is not None and metric.sign > 0,
            names=names,
            pictures=pictures,
            sample=sample,
            plots=plots,
        )
