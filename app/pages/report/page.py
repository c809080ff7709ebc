"""A job's report as one file, with no script and nothing to fetch."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from steelyard.app.errors import NotFound
from steelyard.app.pages.render import allowed, asset, templates
from steelyard.app.pages.report import charts
from steelyard.app.pages.stored import Names, first_rows, picture
from steelyard.app.store import jobs, resources
from steelyard.app.store.database import Database
from steelyard.core.models.reports.conclusion import conclusion
from steelyard.core.models.reports.scores import TransferScores
from steelyard.core.models.reports.trust import weighs_for_shift
from steelyard.core.models.reports.verdicts import of_shift
from steelyard.core.wording import Figure, Interval, amounts, estimated

STYLE = asset("style.css", "report/charts.css")
POLICY = f"default-src 'none'; style-src {allowed(STYLE)}; img-src data:; base-uri 'none'; form-action 'none'"
"""The page repeats this Content-Security-Policy, so that it holds for a saved copy too."""


def report_html(database: Database, job_id: str) -> str:
    return report_page(stored_findings(database, jobs.get(database, job_id)))


def report_page(found: Mapping[str, Any]) -> str:
    return templates.get_template("report/page.html").render(found, style=STYLE, policy=POLICY)


def findings(job: Mapping[str, Any], report: Any, names: Mapping[str, str]) -> dict[str, Any]:
    """What the report's templates take. `names` are those of the job's data sets, by id."""
    kind = job["request"]["kind"]
    return {
        "job": job,
        "kind": kind,
        "report": report,
        "details": report.get("details", {}),
        "names": names,
        "verdict": conclusion(kind, report),
        "on_shift": of_shift(report) if kind != "weights" and "shift" in report else None,
        "amounts": amounts,
        "estimated": estimated,
        "estimated_share": _estimated_share,
        "weighs_for_shift": weighs_for_shift(report),
        "scores": TransferScores(report["transfer"]) if "transfer" in report else None,
        "charts": charts,
    }


def _estimated_share(shares: Sequence[Figure], ends: Interval) -> list[str]:
    """As `estimated`, in percent."""
    shares, ends = ([one and 100 * one for one in given or ()] for given in (shares, ends))
    return [re.sub(r"(?<=\d)(?= |$)", "%", text) for text in estimated(shares, ends)]


def model_findings(model: Mapping[str, Any], report: Any) -> dict[str, Any]:
    """Of a stored model alone, whose lineage stands in for its job and its tables."""
    lineage = model.get("lineage") or {"request": {}, "tables": []}
    request = {**lineage["request"], "kind": "train" if model["kind"] == "table" else "tamar"}
    job = {"request": request, "model_id": model["id"], "finished_at": model["created_at"]}
    names = {table["id"]: table["name"] for table in lineage["tables"]}
    return findings(job, report, names) | {"lineage": model.get("lineage")}


def stored_findings(database: Database, job: Mapping[str, Any]) -> dict[str, Any]:
    """With the pictures or the first rows that the job made, if they are still stored."""
    request, report = job["request"], orjson.loads(jobs.report(database, job["id"]))
    found = findings(job, report, Names(database).within(request))
    with contextlib.suppress(NotFound):
        found["lineage"] = resources.get(database, "model", job.get("model_id") or "").get("lineage")
    if request["kind"] == "style":
        shown = {"Source: the style": request["source"], "Target: the content": request["target"]}
        pictures = {
            key: picture(database, id_) for key, id_ in (shown | {"Result": job["dataset_id"]}).items()
        }
        return found | {"pictures": {caption: url for caption, url in pictures.items() if url}}
    rounded = request["kind"] == "predict"
    return found | {"sample": first_rows(database, job["dataset_id"], request.get("label"), rounded=rounded)}
