"""A job that is being made: the form's fields, which live in the page's address, and their request.

A field about one column or value is named by a JSON list, such as `["share","sex","f"]`.
"""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import urlencode

import orjson

from steelyard.app.pages.naming import domains
from steelyard.core.tables.typing.native import spelt

Pair: TypeAlias = tuple[str, str]

_ROLES = ("label", "id_column", "group_column", "weight_column", "method")
CHOICES = {"train": (*_ROLES, "task", "time_column", "site_column"), "weights": _ROLES}
TICKS = {"train": ("ignore", "segments"), "weights": ("ignore", "outcomes")}
AIMS = {"train": ("table", "rows", "sites"), "weights": ("table", "rows", "shares")}
GAP = " "
"""An empty cell as a field's value, since an empty field is one that was not filled in."""


def field_name(*path: str) -> str:
    return path[0] if len(path) == 1 else orjson.dumps(path).decode()


class Draft:
    def __init__(self, pairs: Iterable[Pair]) -> None:
        self.pairs = list(pairs)
        self.kind = "weights" if self.one("kind") == "weights" else "train"

    def many(self, *path: str) -> list[str]:
        name = field_name(*path)
        return [value for key, value in self.pairs if key == name and value]

    def one(self, *path: str) -> str:
        return next(iter(self.many(*path)), "")

    def has(self, name: str) -> bool:
        """Even as an empty choice."""
        return any(key == name for key, _ in self.pairs)

    def under(self, *start: str) -> dict[str, str]:
        """The filled fields whose names go one step further, by that step."""
        opening = orjson.dumps(start).decode()[:-1] + ","
        steps = (
            (_parsed(key[len(opening) : -1]), value) for key, value in self.pairs if key.startswith(opening)
        )
        return {step: value for step, value in steps if isinstance(step, str) and value}

    def slots(self, side: str) -> list[str]:
        """The names under which a side's tables are chosen, and one more that is free."""
        found = (re.fullmatch(rf"{side}(\d\d?)", key) for key, value in self.pairs if value)
        last = max((int(one[1]) for one in found if one), default=1)
        return [_slot(side, place) for place in range(last + 1)]

    def of_kind(self, kind: str) -> str:
        """The query of the same draft as another kind of job."""
        return urlencode(
            [("kind", kind), *(pair for pair in self.pairs if pair[0] not in ("kind", "method"))]
        )

    def request(self, aim: str, tables: Mapping[str, str], label: str, is_cut: bool) -> dict[str, Any]:
        """`tables` are the data sets' ids by slot. With `is_cut`, a point splits one table, not values."""
        sides = {
            side: [self._domain(slot, tables[slot]) for slot in self.slots(side) if slot in tables]
            for side in ("source", "target")
        }
        if aim == "rows" and (split := self.split(is_cut)):
            first, where = sides["source"][0], sides["source"][0].get("where", {})
            first["where"] = where | split["source"]
            sides["target"].insert(0, {"dataset": first["dataset"], "where": where | split["target"]})
        fields: dict[str, Any] = {name: self.one(name) for name in CHOICES[self.kind]} | {"label": label}
        fields |= {name: self.many(name) for name in TICKS[self.kind]}
        fields["time_limit"] = _figure(self.one("time_limit"))
        fields["margins"] = aim == "shares" and self._margins()
        fields["costs"] = self.kind == "train" and self._costs(label)
        fields |= {side: _shortest(given) for side, given in sides.items()}
        return {"kind": self.kind} | self.kept("job") | {name: one for name, one in fields.items() if one}

    def kept(self, owner: str) -> dict[str, Any]:
        """What an earlier job had, and the form has no control for."""
        return {name: _parsed(text) for name, text in self.under("kept", owner).items()}

    def split(self, is_cut: bool) -> dict[str, Any] | None:
        """Each side's `where`. A row at the cut belongs to the later side alone."""
        column = self.one("split")
        if not is_cut:
            values = [None if value == GAP else value for value in self.many("marks", column)]
            return (
                {"source": {column: {"other_than": values}}, "target": {column: values}} if values else None
            )
        if not (text := self.one("cut", column)):
            return None
        cut = text if (figure := _figure(text)) is None else figure
        earlier, later = {column: {"max": cut, "other_than": [cut]}}, {column: {"min": cut}}
        is_before = self.one("target_is") == "before"
        return {"source": later, "target": earlier} if is_before else {"source": earlier, "target": later}

    def bands(self, column: str) -> list[str]:
        """A comma with no space after it is part of a number."""
        return [band.strip() for band in re.split(r";|,\s", self.one("bands", column)) if band.strip()]

    def _domain(self, slot: str, dataset: str) -> dict[str, Any]:
        domain = {"dataset": dataset} | self.kept(slot)
        terms = {column: self._terms(slot, column) for column in self.many("mapped", slot)}
        if any(terms.values()) or self.one("unmapped", slot):
            domain["mapping"] = {column: one for column, one in terms.items() if one}
        return domain

    def _terms(self, slot: str, column: str) -> dict[str, Any]:
        given = self.under("terms", slot, column)
        values = {old: new.strip() for old, new in self.under("spelt", slot, column).items()}
        terms = {"name": given.get("name"), "values": values or None}
        numbers = {part: _figure(given.get(part, "")) for part in ("factor", "offset")}
        return {part: one for part, one in (terms | numbers).items() if one is not None}

    def _margins(self) -> dict[str, Any]:
        return {column: _figures(self.under("share", column)) for column in self.many("shares_of")}

    def _costs(self, label: str) -> dict[str, Any]:
        paths = (_parsed(key) for key, value in self.pairs if value and key.startswith('["cost",'))
        actual = [path[2] for path in paths if path and len(path) == 4 and path[1] == label]
        return {str(one): _figures(self.under("cost", label, one)) for one in actual}


def again(request: Mapping[str, Any]) -> str:
    """The query of a form that holds all of a job's request, but for its callback."""
    kind = "weights" if request["kind"] == "weights" else "train"
    rest = {name: one for name, one in request.items() if one is not None and name != "callback_url"}
    if rest.pop("kind") == "suggest":
        rest["params"] = {name: one for name, one in rest.get("params", {}).items() if name != "rows"}
    pairs = [("kind", kind), ("label", rest.pop("label", "")), *_of_tables(rest)]
    for column, figures in rest.pop("margins", {}).items():
        pairs += [("shares_of", column), *_spread(figures, "share", column)]
    for actual, costs in rest.pop("costs", {}).items():
        pairs += _spread(costs, "cost", request.get("label", ""), actual)
    for name, one in rest.items():
        if name in TICKS[kind]:
            pairs += [(name, each) for each in one]
        elif name == "time_limit" or (name in CHOICES[kind] and isinstance(one, str)):
            pairs.append((name, spelt(one)))
        elif one != {}:
            pairs.append(_kept("job", name, one))
    return urlencode(pairs)


def _of_tables(rest: dict[str, Any]) -> Iterator[Pair]:
    """Takes the fields that it has spelt out of `rest`."""
    sides = {side: [dict(one) for one in domains(rest, side)] for side in ("source", "target")}
    sources, targets = sides.values()
    if len(sources) == 1 and "mapping" in rest and sources[0].get("mapping") is None:
        sources[0]["mapping"] = rest.pop("mapping")
    if rest.get("mapping") == {}:
        for source in sources:
            source.setdefault("mapping", {})
    if split := targets and _of_split(sources[0], targets[0]):
        sources[0]["where"], targets[0] = {}, {}
        yield from split
    yield "aim", "rows" if split else "table" if targets else "shares" if "margins" in rest else "sites"
    for side, given in sides.items():
        rest.pop(side, None)
        for place, domain in enumerate(given):
            yield from _of_domain(_slot(side, place), domain) if domain else ()


def _of_split(source: Mapping[str, Any], target: Mapping[str, Any]) -> list[Pair]:
    """The fields that would split one table just so, if any would."""
    wheres = {"source": source.get("where"), "target": target.get("where")}
    if source["dataset"] != target["dataset"] or len(wheres["target"] or {}) != 1:
        return []
    [(column, condition)] = target["where"].items()
    if is_cut := isinstance(condition, dict):
        cut = spelt(condition.get("min", condition.get("max")))
        pairs = [(field_name("cut", column), cut), ("target_is", "from" if "min" in condition else "before")]
    else:
        values = condition if isinstance(condition, list) else []
        pairs = [(field_name("marks", column), spelt(value) or GAP) for value in values]
    pairs.append(("split", column))
    return pairs if Draft(pairs).split(is_cut) == wheres else []


def _of_domain(slot: str, domain: Mapping[str, Any]) -> Iterator[Pair]:
    yield slot, domain["dataset"]
    if domain.get("where"):
        yield _kept(slot, "where", domain["where"])
    if domain.get("mapping") == {}:
        yield field_name("unmapped", slot), "true"
    for column, terms in (domain.get("mapping") or {}).items():
        yield field_name("mapped", slot), column
        yield from _spread(terms.get("values", {}), "spelt", slot, column, empty=GAP)
        plain = {"name": None, "factor": 1, "offset": 0}
        changed = {part: terms[part] for part, same in plain.items() if terms.get(part, same) != same}
        yield from _spread(changed, "terms", slot, column)


def _spread(given: Mapping[str, Any], *start: str, empty: str = "") -> list[Pair]:
    return [(field_name(*start, step), spelt(one) or empty) for step, one in given.items()]


def _kept(owner: str, name: str, value: Any) -> Pair:
    return field_name("kept", owner, name), orjson.dumps(value).decode()


def _slot(side: str, place: int) -> str:
    return f"{side}{place + 1}" if place else side


def _shortest(given: list[dict[str, Any]]) -> Any:
    short = [one["dataset"] if len(one) == 1 else one for one in given]
    return short[0] if len(short) == 1 else short


def _figures(texts: Mapping[str, str]) -> dict[str, float | None]:
    return {key: _figure(text) for key, text in texts.items()}


def _figure(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return figure if math.isfinite(figure := float(text)) else None
    return None


def _parsed(text: str) -> Any:
    with contextlib.suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return None
