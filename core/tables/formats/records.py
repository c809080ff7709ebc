"""The first rows of a CSV file or sheet, in which its header is looked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from steelyard.core.tables.typing.cells import is_figures
from steelyard.core.tables.typing.words import GAPS_AMONG_NUMBERS

GAPS = frozenset(["", *GAPS_AMONG_NUMBERS])


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def is_remark(head: Sequence[Record], at: int, width: int) -> bool:
    """Whether a row may only happen to have as many cells as the table."""
    record = head[at]
    set_apart = at + 1 < len(head) and head[at + 1].line > record.line + 1
    return (
        set_apart
        or record.filled > width
        or record.cells[0].startswith("# ")
        or record.cells[0].endswith(":")
    )


def column_of(rows: Sequence[Record], column: int) -> list[str]:
    cells = (row.cells[column].strip() for row in rows[:20] if column < len(row.cells))
    return [cell for cell in cells if cell not in GAPS]


def figure_columns(top: Record, body: Sequence[Record]) -> list[int]:
    columns = ((column, column_of(body, column)) for column in range(len(top.cells)))
    return [column for column, cells in columns if sum(map(is_figures, cells)) > len(cells) / 2]
