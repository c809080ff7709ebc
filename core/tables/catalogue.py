"""Where a job's tables are kept: a database, or memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table


class Catalogue(Protocol):
    def scan(self, dataset_id: str) -> Scan:
        """All its rows. An unknown id, or that of something other than a table, is an `InputError`."""


@dataclass
class MemoryCatalogue:
    tables: dict[str, Table | Scan] = field(default_factory=dict)

    def scan(self, dataset_id: str) -> Scan:
        table = self.tables[dataset_id]
        return table if isinstance(table, Scan) else MemoryScan.of(table)


@dataclass(frozen=True)
class MemoryScan(Scan):
    whole: Table

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(table.columns, range(table.rows), table)

    def _read(self, names: Sequence[str]) -> Table:
        table, picked = self.whole.select({name: name for name in names}), self.picked
        if self.rows == table.rows:
            return table
        return (
            table.slice(picked.start, self.rows) if isinstance(picked, range) else table.take(self.positions)
        )

    def _stream(self, names: Sequence[str], size: int) -> Iterator[Table]:
        return (self.take(slice(at, at + size)).table(names) for at in range(0, self.rows, size))
