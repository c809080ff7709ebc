"""Headers of several rows, as survey tools and statistics offices write them."""

import re
from collections import Counter
from collections.abc import Sequence

from steelyard.core.tables.formats.records import GAPS, Record, column_of, figure_columns, is_remark
from steelyard.core.tables.typing.cells import is_figures

_QUALTRICS = re.compile(r"""\{["']ImportId["']""")
_SURVEYMONKEY = {"Response", "Open-Ended Response"}
_YEAR = re.compile(r"(19|20)\d\d")


def header_rows(head: Sequence[Record], at: int) -> range:
    """Which of the first rows make up the header, given the one that looks most like it."""
    for end, record in enumerate(head[: at + 3], 1):
        if end > 2 and any(map(_QUALTRICS.match, record.cells)):
            return range(end - 3, end)
    # Where both rows of a header have many blanks, the first row of data is the fullest.
    tops = [at - 1, *([at - 2] if any(map(is_figures, head[at].cells)) else [])]
    start = next((top for top in tops if top >= 0 and _completes(head, top)), at)
    end = start + 1 if start == at else start + 2
    while end < start + 4 and _is_subheader(joined(head[start:end]), head[end:]):
        end += 1
    return range(start, end)


def joined(rows: Sequence[Record]) -> Record:
    """The top row's names. Where one spans several columns, the rows below tell them apart."""
    names = [cell.strip() for cell in rows[0].cells]
    for row in rows[1:]:
        below = [cell.strip() for cell in row.cells]
        names += [""] * (len(below) - len(names))
        for at in range(1, len(below)):
            names[at] = names[at] or (names[at - 1] if below[at] and below[at - 1] else "")
        repeats = Counter(names)
        for at, part in enumerate(below):
            if repeats[names[at]] > 1 or not names[at]:
                names[at] = f"{names[at]} {part}".strip()
    return Record(rows[0].line, names)


def _completes(head: Sequence[Record], top: int) -> bool:
    """Whether the row under this one cannot name the columns alone, and the two together can."""
    upper, lower, body = head[top], head[top + 1], head[top + 2 :]
    if upper.filled < 2 or not body or is_remark(head, top, len(lower.cells)) or _has_data(lower, body):
        return False
    alone, together = (
        [name for name in map(str.strip, row.cells) if name] for row in (lower, joined([upper, lower]))
    )
    return len(set(alone)) < len(set(together)) == len(together)


def _has_data(row: Record, body: Sequence[Record]) -> bool:
    """Whether it has figures, but for years over columns that hold none."""
    return any(
        not _YEAR.fullmatch(cell.strip()) or any(map(_YEAR.fullmatch, column_of(body, at)))
        for at, cell in enumerate(row.cells)
        if is_figures(cell)
    )


def _is_subheader(header: Record, rows: Sequence[Record]) -> bool:
    """Whether the first of the rows explains the names. One stray word among numbers is no proof."""
    if len(rows) < 3 or header.filled < 2 or _has_data(rows[0], body := rows[1:]):
        return False
    cells = [cell.strip() for cell in rows[0].cells]
    names = [cell.strip() for cell in header.cells] + [""] * len(cells)
    figures = [at for at in figure_columns(rows[0], body) if all(map(is_figures, column_of(body, at)))]
    words = [cells[at] for at in figures if cells[at] not in GAPS]
    others = {
        at: [row.cells[at].strip() for row in body if at < len(row.cells)]
        for at, cell in enumerate(cells)
        if cell and at not in figures
    }
    recurring = {cells[at] for at, below in others.items() if cells[at] in below}
    if "" in cells and _SURVEYMONKEY & set(cells) - recurring:
        return True
    # The first name, merged over both rows, is saved as a blank or once more.
    if (
        cells[0] in ("", names[0])
        and cells != names[: len(cells)]
        and all(row.cells[0].strip() for row in body)
    ):
        spans = any(cell not in GAPS and not names[at] for at, cell in enumerate(cells))
        return spans or bool(words and not recurring)
    if not words or len(words) < len(figures) or recurring:
        return False
    # A word that never comes again, over a column of few values, is none of them.
    is_unseen = any(len(set(below)) <= len(below) / 4 for below in others.values())
    return len(set(words)) + is_unseen + any(one.endswith(("?", ")", "]")) for one in words) > 2
