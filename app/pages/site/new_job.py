"""The form for a new job: what it offers for a draft, and what the draft still lacks."""

from typing import Any

from steelyard.app.pages.site import choices
from steelyard.app.pages.site.choices import Chosen
from steelyard.app.pages.site.draft import AIMS, GAP, Draft
from steelyard.app.pages.site.frame import SitePage
from steelyard.app.store.database import Database
from steelyard.core.methods import METHODS


def new_job(database: Database, draft: Draft) -> SitePage:
    slots = [*draft.slots("source"), *draft.slots("target")]
    chosen = {slot: found for slot in slots if (found := Chosen.find(database, draft.one(slot)))}
    source, target = chosen.get("source"), chosen.get("target")
    is_same = bool(source and target and source.is_same_file(target))
    aim = draft.one("aim") if draft.one("aim") in AIMS[draft.kind] else "rows" if is_same else "table"
    values: dict[str, Any] = {
        "draft": draft,
        "kind": draft.kind,
        "aim": aim,
        "is_same": is_same,
        "chosen": chosen,
        "tables": choices.offered_tables(database),
    }
    if not source or (aim == "table" and not target):
        return SitePage("new", values)
    if aim != "table":
        target, unused = None, ["target"] if aim == "rows" else draft.slots("target")
        chosen = {slot: one for slot, one in chosen.items() if slot not in unused}
    label, column = draft.one("label"), draft.one("split")
    marks_gaps = draft.many("marks", column) == [GAP]
    if not label and (draft.kind == "train" or not draft.has("label")):
        label = (choices.likely_label(source, target) if target else "") or ""
        label = column if aim == "rows" and marks_gaps else label
    is_cut = not draft.many("marks", column) and bool(draft.one("cut", column) or source.is_scale(column))
    request = draft.request(aim, {slot: one.info["id"] for slot, one in chosen.items()}, label, is_cut)
    methods = sorted(METHODS[draft.kind].items(), key=lambda one: (one[0] != "auto", one[0]))
    offered = {
        "request": request,
        "lacking": _lacking(request, aim, is_split=bool(draft.split(is_cut))),
        "is_cut": is_cut,
        "only_gaps": is_cut or (marks_gaps and source.is_scale(column)),
        "label": label,
        "labels": choices.labels_in_target(source, target) if target else {},
        "methods": {name: method.summary() for name, method in methods},
    }
    return SitePage("new", values | offered)


def _lacking(request: dict[str, Any], aim: str, *, is_split: bool) -> str:
    if aim == "rows" and not is_split:
        return "First say which rows are the target, in step 2."
    if aim == "sites" and "site_column" not in request:
        return "First choose the column of sites, in step 2."
    if aim == "shares" and not all(request.get("margins", {"": {}}).values()):
        return "First tick at least one column in step 2, and give figures for each that is ticked."
    return ""
