"""What reports put under their data: totals and footers."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.typing.build import RawTable
from steelyard.core.tables.typing.cells import Ambiguous, Cells, Typed, count, is_figures, shown
from steelyard.core.tables.typing.columns import type_column
from steelyard.core.tables.typing.words import GAPS_AMONG_NUMBERS

FOOTER_ROWS = 50
_TOTAL = re.compile(
    r"((grand )?totals?( g[eé]n[eé]ral| geral)?|sum|summ[ae]|somme|(ins)?gesamt(ergebnis|summe)?"
    r"|totale( complessivo)?|(eind)?totaal|razem|итого|合計|総計|合计|总计|average|mean"
    r"|celkem|celkový součet|součet|spolu|suma|összesen|toplam|yhteensä|totalt|i alt|ukupno|всего|합계):?",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[*©]|(data )?(sources?|notes?|quelle|fuente|fonte)\s*:|(footnotes?|special values?|legend)$",
    re.IGNORECASE,
)
_HEADED = re.compile(r"[^\W\d]+( [^\W\d]+)? ?(: |\uff1a)")
"""A remark in any language, such as `Zdroj: ČSÚ`, unless the rows above start so too."""
_RULE = re.compile(r"[-_=]{5,}")


def footer_rows(grid: list[pa.ChunkedArray], lines: Ints, rows: Ints) -> Ints:
    """The last of `rows`, if they are remarks that start in the first column."""
    # A footnote may have its sign in one column and its text in the next, if the data above is wider.
    wide = _end_of_values(grid[2:], rows)
    start = wide or _end_of_values(grid[1:], rows) or max(1, len(rows) - FOOTER_ROWS)
    for at in range(start, len(rows) if len(grid) > 1 else 0):
        text = _cell(grid[0], rows[at])
        above = [_cell(grid[0], row) for row in rows[max(at - 20, 0) : at]]
        is_set_apart = lines[rows[at]] > lines[rows[at - 1]] + 1 or _RULE.fullmatch(text)
        if not (is_set_apart or (at == start and not _cell(grid[1], rows[at]) and _is_credit(text, above))):
            continue
        # Under phrases, one more phrase is a row whose other cells are gaps.
        stands_out = len(text.split()) > 2 and all(is_figures(one) or " " not in one for one in above)
        is_headed = _HEADED.match(f"{text} ") and not any(map(_HEADED.match, above))
        is_alone = not _cell(grid[1], rows[at]) and not is_figures(text)
        if _REMARK.match(text) or (is_alone and (is_headed or stands_out or _RULE.fullmatch(text))):
            return rows[at:]
    return rows[:0]


def _is_credit(text: str, above: list[str]) -> bool:
    """Right under the data, a remark could be a row, unless enough rows show that they hold short names."""
    are_names = all(len(one.split()) <= 4 and not _REMARK.match(one) for one in above)
    return len(above) >= 5 and are_names and " " in text and text[0] != "*" and bool(_REMARK.match(text))


def _end_of_values(columns: list[pa.ChunkedArray], rows: Ints) -> int | None:
    """The place after the last row that has a value in these columns, if that is near the end."""
    ends = range(len(rows), max(0, len(rows) - FOOTER_ROWS - 1), -1)
    return next((end for end in ends if any(_cell(values, rows[end - 1]) for values in columns)), None)


def refuse_totals(raw: RawTable, line: int, options: ReadOptions) -> None:
    last = {name: _cell(values, -1) for name, values in raw.columns.items()}
    figures = [name for name, cell in last.items() if is_figures(cell)]
    words = [
        name for name, cell in last.items() if cell not in ("", *GAPS_AMONG_NUMBERS) and name not in figures
    ]
    if len(words) > 1 or all(
        (read := options.expected(name)) and read.type == "category" for name in figures
    ):
        return
    name = words[0] if words else next(iter(last))
    if name in options.types or name in figures:
        return
    if _is_total(raw, name, last[name] if words else None, figures, options):
        keep = f"`types={name}:category`" if words else f"a type for {shown(name)} in `types`"
        raise InputError(
            f"{raw.place(raw.rows - 1)}, column {shown(name)}: {shown(last[name])} looks like totals. "
            f"Leave it out with `skip_lines={line}`, or keep it with {keep}.",
            code="totals_row",
        )


def _is_total(raw: RawTable, name: str, title: str | None, figures: list[str], options: ReadOptions) -> bool:
    """Of a last row that has figures, and in column `name` a title or a gap."""
    values = raw.columns[name]
    if title is None:
        return (
            (raw.rows - 1) * len(figures) > 2
            and not values[:-1].null_count
            and _add_up(raw, figures, options)
        )
    # Small whole numbers add up by chance, so a row that has a name of its own needs more proof.
    may_add_up = raw.rows > 10 or (name == next(iter(raw.columns)) and len(figures) > 1 and raw.rows > 5)
    is_unique = count(pc.equal(values, values[-1])) == 1
    return is_unique and bool(_TOTAL.fullmatch(title) or (may_add_up and _add_up(raw, figures, options)))


def _cell(values: pa.ChunkedArray, row: int) -> str:
    value = values[int(row)]
    return str(value.as_py()).strip() if value.is_valid else ""


def _add_up(raw: RawTable, names: list[str], options: ReadOptions) -> bool:
    """Whether each of these columns ends in its own sum, and some sum has several terms."""
    several = False
    for name in names:
        try:
            found = type_column(Cells(name, raw.columns[name], raw.place, options), None)
        except InputError:
            return False
        readings: list[Typed] = list(found.readings.values()) if isinstance(found, Ambiguous) else [found]
        columns = [one.values.fill_null(0).to_numpy() for one in readings if one.type == "number"]
        sums = [one for one in columns if math.isclose(one[:-1].sum(dtype=float), one[-1], rel_tol=1e-6)]
        if not sums:
            return False
        several |= bool(sums[0][-1] > sums[0][:-1].max() and np.count_nonzero(sums[0]) > 2)
    return several
