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
from steelyard.app.pages.site import choices, dependents
from steelyard.app.pages.site.choices import Chosen
from steelyard.app.pages.site.draft import again
from steelyard.app.pages.site.frame import SitePage
from steelyard.app.pages.stored import Names, file_stem, picture
from steelyard.app.store import aliases, jobs, resources
from steelyard.app.store.database import Database
from steelyard.core.models.reports.conclusion import conclusion
from steelyard.core.models.reports.scores import TransferScores

PER_PAGE, SHOWN_ALIASES = 50, 1000
_REPORT_PATH = re.compile(r"/v1/jobs/([^/]+)/report")


def job_list(database: Database, cursor: str | None) -> SitePage:
    page, names = jobs.page(database, None, cursor, PER_PAGE), Names(database)
    listed = [_described(database, job, names) for job in page["items"]]
    return SitePage("jobs", {"jobs": listed, "cursor": cursor, "next_cursor": page["next_cursor"]})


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
    if request["kind"] in ("train", "weights", "suggest"):
        values["again"] = again(request)
    if found["status"] != "succeeded":
        return SitePage("job", values | {"scorer": _scorer(database, request.get("model"))})
    if request["kind"] == "suggest":
        values |= {"labels": Chosen.find(database, labels_id), "tables": choices.offered_tables(database)}
        values["earlier"] = _scorer(database, request.get("against"))
    values |= stored_findings(database, found)
    values["file_stem"] = file_stem(database, {"id": found["id"], "job_id": found["id"]}, "report")
    if request["kind"] == "predict":
        values["scorer"] = _scorer(database, values["details"]["model"])
    elif "again" in values and (mapped := _with_suggested_mapping(request, values["report"])):
        values |= {"mapped": mapped, "mapped_again": again(mapped)}
    return SitePage("result", values)


def _scorer(database: Database, name: str | None) -> dict[str, Any] | None:
    with contextlib.suppress(NotFound):
        return _model(database, aliases.resolve(database, name), Names(database)) if name else None
    return None


def _with_suggested_mapping(request: Mapping[str, Any], report: Any) -> dict[str, Any] | None:
    """With what was applied too, since a mapping that is given is all that is applied."""
    sources = domains(request, "source")
    found = report.get("sources", []) if len(sources) > 1 else [report]
    if len(found) != len(sources) or not any(
        one.get("mapping") or one.get("suggested_mapping") for one in found
    ):
        return None
    mapped = []
    for source, one in zip(sources, found, strict=True):
        applied, suggested = one.get("mapping") or {}, one.get("suggested_mapping") or {}
        terms = {name: applied.get(name, {}) | suggested.get(name, {}) for name in applied | suggested}
        mapped.append(source | {"mapping": terms})
    return {name: one for name, one in request.items() if name not in ("mapping", "callback_url")} | {
        "source": mapped
    }


def dataset_list(database: Database, cursor: str | None) -> SitePage:
    page = resources.page(database, "dataset", cursor, PER_PAGE)
    listed = [choices.titled(database, one) for one in page["items"]]
    uses = dependents.of_datasets(database, listed)
    return SitePage("datasets", {"datasets": listed, "uses": uses, "next_cursor": page["next_cursor"]})


def dataset(database: Database, dataset_id: str) -> SitePage:
    if (chosen := Chosen.find(database, dataset_id)) is None:
        raise NotFound("data set", dataset_id)
    uses = dependents.of_datasets(database, [chosen.info])[dataset_id]
    return SitePage("dataset", {"chosen": chosen, "uses": uses, "picture": picture(database, dataset_id)})


def result_list(database: Database, type: resources.ResourceType, cursor: str | None) -> SitePage:
    """Of models, or of weights."""
    page, names = resources.page(database, type, cursor, PER_PAGE), Names(database)
    listed = [_with_job(database, one, names) for one in page["items"]]
    values = {"results": listed, "next_cursor": page["next_cursor"]}
    if type == "weights":
        return SitePage("weights", values)
    losses = {one["id"]: dependents.of_model(database, one["id"]) for one in listed}
    return SitePage("models", values | {"aliases": _aliases(database), "losses": losses})


def model(database: Database, name: str, dataset_id: str, *, every_row: bool = False) -> SitePage:
    names = Names(database)
    found = _model(database, aliases.resolve(database, name), names)
    table = Chosen.find(database, dataset_id) if found["kind"] == "table" else None
    values: dict[str, Any] = {"model": found, "aliases": _aliases(database), "table": table}
    values |= {"tables": choices.offered_tables(database), "loss": dependents.of_model(database, found["id"])}
    if table:
        targets = domains((found.get("lineage") or {}).get("request", {}), "target")
        where = next((one.get("where") for one in targets if one["dataset"] == dataset_id), None)
        newest = resources.page(database, "model", None, PER_PAGE)["items"]
        rivals = [one for one in newest if one["id"] != found["id"] and one.get("label") == found["label"]]
        values |= {
            "id_column": choices.likely_id(found, table),
            "rows": {"dataset": dataset_id} | ({"where": where} if where and not every_row else {}),
            "rivals": [_with_job(database, one, names) for one in rivals],
        }
    return SitePage("model", values)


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
    outline = {}
    with contextlib.suppress(NotFound):
        if job["status"] == "succeeded":
            outline = _outline(database, job["id"], job["request"]["kind"])
    return {**job, "names": names.within(job["request"]), **outline}


@lru_cache(maxsize=1024)
def _outline(database: Database, job_id: str, kind: str) -> dict[str, Any]:
    """A report never changes, and an open list asks for it every few seconds."""
    report = orjson.loads(jobs.report(database, job_id))
    outline: dict[str, Any] = {"verdict": conclusion(kind, report)}
    if kind == "train" and report.get("target_labels") and (transfer := report.get("transfer")):
        scores = TransferScores(transfer)
        value = scores.value(transfer["model"]["score"])
        outline["score"] = {"title": scores.title, "value": value, "labels": report["target_labels"]}
    return outline
