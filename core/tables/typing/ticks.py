"""Cells that list what was ticked: email;phone, or a list of strings as JSON and frames give it."""

import re
from collections import Counter
from collections.abc import Sequence

from steelyard.core.tables.typing.levels import fold
from steelyard.core.tables.typing.words import word_count

SEPARATORS = ";|\n,", ";|\n"
"""Options may hold commas of their own, so commas part them only where that leaves no more of them."""
RARE_SEPARATORS = "/", "+", " "
"""These stand within names too, so they need a few options in twice as many combinations."""
FEW_OPTIONS = 30
LONGEST_OPTION = 4
"""Between commas, phrases of more words than this on average are the clauses of a text."""
_LIST = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
_ITEM = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")


def ticks_in(cell: str | None, separators: str) -> list[str]:
    if not cell:
        return []
    if _LIST.fullmatch(cell):
        items = ["".join(found) for found in _ITEM.findall(cell[1:-1])]
    else:
        for other in separators[1:]:
            cell = cell.replace(other, separators[0])
        items = cell.split(separators[0])
    return list(filter(None, map(str.strip, items)))


def separators_of(cells: Sequence[str], *, is_prose: bool) -> str | None:
    """What parts the options, if these different cells are lists of them."""
    joined = "".join(cells)
    tried = [*SEPARATORS] if any(mark in joined for mark in SEPARATORS[0] + "[{") else []
    tried += [mark for mark in RARE_SEPARATORS if mark in joined and not is_prose]
    sizes = {marks: count for marks in tried if (count := _option_count(cells, marks, is_prose))}
    return min(sizes, key=sizes.__getitem__, default=None)


def _option_count(cells: Sequence[str], separators: str, is_prose: bool) -> int | None:
    """None unless a few options recur in many combinations, and in no fixed places as in `Leeds, UK`."""
    lists = [ticks_in(cell, separators) for cell in cells]
    written = {item for items in lists for item in items}
    if len(written) > 2 * len(cells):
        return None
    folded = {item: fold(item) for item in written}
    sets = {frozenset(map(folded.__getitem__, items)) for items in lists if items}
    options = Counter(option for own in sets for option in own)
    # Options that somebody typed in for themselves say nothing either way.
    recurring = {option for option, count in options.items() if count > 1}
    covered = sum(options[option] for option in recurring)
    if (
        len({own & recurring for own in sets} - {frozenset()}) <= len(recurring)
        or covered < 0.75 * options.total()
    ):
        return None
    if separators in RARE_SEPARATORS and len(options) > min(FEW_OPTIONS, len(sets) / 2):
        return None
    places = {(folded[item], at) for items in lists for at, item in enumerate(items)}
    if len(places) < 1.25 * len(options) and len({len(items) for items in lists if items}) == 1:
        return None
    by_commas = not any(_LIST.fullmatch(cell) or ";" in cell or "|" in cell for cell in cells)
    is_long = sum(map(word_count, options)) > LONGEST_OPTION * len(options)
    return None if is_prose and by_commas and is_long else len(options)
