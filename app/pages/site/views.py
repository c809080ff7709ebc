"""What each page of the application shows."""

import contextlib
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson

from steelyard.app.errors import NotFound
from steelyard.app.pages.naming import domains
from steelyard.app.pages.report.page import stored_findings
from steelyard.app.pages.site import choices
from steelyard.app.pages.site.choices import Chosen
from steelyard.app.pages.site.frame import SitePage
from steelyard.app.pages.stored import Names, picture
from steelyard.app.store import aliases, jobs, resources
from steelyard.app.store.database import Database
from steelyard.core.methods import METHODS
from steelyard.core.models.reports.verdicts import Verdict, verdicts

PER_PAGE, SHOWN_ALIASES = 50, 1000
_REPORT_PATH = re.compile(r"/v1/jobs/([^/]+)/report")


def job_list(database: Database, cursor: str | None) -> SitePage:
    page, names = jobs.page(database, None, cursor, PER_PAGE), Names(database)
    listed = [_described(database, job, names) for job in page["items"]]
    return SitePage("jobs", {"jobs": listed, "cursor": cursor, "next_cursor": page["next_cursor"]})


def new_job(database: Database, kind: str, source_id: str, target_id: str, label: str) -> SitePage:
    source, target = Chosen.find(database, source_id), Chosen.find(database, target_id)
    values = {"kind": kind, "source": source, "target": target, "tables": choices.offered_tables(database)}
    if not (source and target):
        return SitePage("new", values)
    offered = {
        "labels": choices.labels_in_target(source, target),
        "label": label if label in source.names else choices.likely_label(source, target),
        "methods": sorted(METHODS[kind], key=lambda name: (name != "auto", name)),
    }
    return SitePage("new", values | offered)


def job(database: Database, job_id: str, labels_id: str) -> SitePage:
    found = jobs.get(database, job_id)
    request = found["request"]
    sides = {side: domains(request, side) for side in ("source", "target")}
    firsts = {side: given[0]["dataset"] for side, given in sides.items() if given}
    stored = resources.existing(database, [one["dataset"] for given in sides.values() for one in given])
    values: dict[str, Any] = {
        "job": found,
        "names": Names(database).within(request),
        "targets": sides["target"],
    }
    values["inputs"] = {side: id_ for side, id_ in firsts.items() if id_ in stored}
    if found["status"] != "succeeded":
        return SitePage("job", values)
    if request["kind"] == "suggest":
        values |= {"labels": Chosen.find(database, labels_id), "tables": choices.offered_tables(database)}
    return SitePage("result", values | stored_findings(database, found))


def dataset_list(database: Database, cursor: str | None) -> SitePage:
    page = resources.page(database, "dataset", cursor, PER_PAGE)
    listed = [choices.titled(database, one) for one in page["items"]]
    return SitePage("datasets", {"datasets": listed, "next_cursor": page["next_cursor"]})


def dataset(database: Database, dataset_id: str) -> SitePage:
    if (chosen := Chosen.find(database, dataset_id)) is None:
        raise NotFound("data set", dataset_id)
    return SitePage("dataset", {"chosen": chosen, "picture": picture(database, dataset_id)})


def result_list(database: Database, type: resources.ResourceType, cursor: str | None) -> SitePage:
    """Of models, or of weights."""
    page, names = resources.page(database, type, cursor, PER_PAGE), Names(database)
    listed = [_with_job(database, one, names) for one in page["items"]]
    values = {"results": listed, "next_cursor": page["next_cursor"]}
    if type == "weights":
        return SitePage("weights", values)
    return SitePage("models", values | {"aliases": _aliases(database)})


def model(database: Database, name: str, dataset_id: str) -> SitePage:
    found = _model(database, aliases.resolve(database, name), Names(database))
    table = Chosen.find(database, dataset_id) if found["kind"] == "table" else None
    values = {"model": found, "aliases": _aliases(database), "tables": choices.offered_tables(database)}
    return SitePage(
        "model", values | {"table": table, "id_column": table and choices.likely_id(found, table)}
    )


def alias(database: Database, name: str) -> SitePage:
    names = Names(database)
    steps = [
        step | {"model": _model(database, step["model"], names)}
        for step in aliases.history(database, name, limit=PER_PAGE)["items"]
    ]
    return SitePage("alias", {"name": name, "steps": steps})


def problem(database: Database | None, path: str, title: str, code: str, detail: str) -> SitePage:
    """There is no `database` for a caller who may not read it, or when it may be what failed."""
    values: dict[str, Any] = {"title": title, "code": code, "detail": detail, "names": {}}
    if database and code == "no_report" and (found := _REPORT_PATH.fullmatch(path)):
        with contextlib.suppress(NotFound):
            failed = jobs.get(database, found[1])
            values |= {"job": failed, "names": Names(database).within(failed["request"])}
    elif database:
        values["names"] = Names(database, deleted=None).within(detail)
    return SitePage("problem", values)


def _aliases(database: Database) -> list[dict[str, Any]]:
    return sorted(aliases.page(database, None, SHOWN_ALIASES)["items"], key=lambda one: one["name"])


def _model(database: Database, model_id: str, names: Names) -> dict[str, Any]:
    return _with_job(database, resources.get(database, "model", model_id), names)


def _with_job(database: Database, result: Mapping[str, Any], names: Names) -> dict[str, Any]:
    try:
        return {**result, "job": _described(database, jobs.get(database, result["job_id"] or ""), names)}
    except NotFound:
        return {**result, "job": None}


def _described(database: Database, job: Mapping[str, Any], names: Names) -> dict[str, Any]:
    verdict = None
    with contextlib.suppress(NotFound):
        if job["status"] == "succeeded":
            verdict = _main_verdict(database, job["id"], job["request"]["kind"])
    return {**job, "names": names.within(job["request"]), "verdict": verdict}


@lru_cache(maxsize=1024)
def _main_verdict(database: Database, job_id: str, kind: str) -> Verdict:
    """A report never changes, and an open list asks for it every few seconds."""
    return verdicts(kind, orjson.loads(jobs.report(database, job_id)))[0]
