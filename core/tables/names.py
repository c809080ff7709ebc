"""Columns match by name, whatever their order, letter case, spaces, hyphens or underscores."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from steelyard.core.errors import InputError
from steelyard.core.tables.options import name_key


def match_names(wanted: Collection[str], present: Iterable[str]) -> dict[str, str]:
    """For each wanted name that is present, its spelling there. An exact match comes first."""
    asked, given = set(wanted), dict.fromkeys(present)
    spare: dict[str, list[str]] = {}
    for name in given:
        if name not in asked:
            spare.setdefault(name_key(name), []).append(name)
    found = {}
    for name in wanted:
        others = [name] if name in given else spare.pop(name_key(name), [])
        if len(others) > 1:
            message = f"The columns {listed(others)} could each be {name!r}. Rename or remove all but one."
            raise InputError(message, code="ambiguous_column")
        if others:
            found[name] = others[0]
    return found


def require_names(
    wanted: Collection[str], present: Collection[str], place: str, advice: str = ""
) -> dict[str, str]:
    found = match_names(wanted, present)
    if missing := [name for name in wanted if name not in found]:
        message = f"There is no column {listed(missing, 50)} in {place}."
        keys = {name_key(name): name for name in present if name not in found.values()}
        if near := get_close_matches(name_key(missing[0])[:100], keys, 1, 0.75):
            message += f" Did you mean {listed([keys[near[0]]])}?"
        elif keys and not found:
            message += f" There are {listed(present, 20)}."
        raise InputError(f"{message} {advice}".rstrip(), code="missing_column")
    return found


def listed(values: Iterable[object], at_most: int = 8) -> str:
    """Values for a message, which stays short however many or long they are."""
    items = list(values)
    shown = ", ".join(repr(item)[:100] for item in items[:at_most])
    return shown if len(items) <= at_most else f"{shown} and {len(items) - at_most:,} more"
