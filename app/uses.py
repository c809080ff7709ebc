"""What can be asked of a model or a scorer about rows. The API and the commands both answer through these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np
import orjson
import pyarrow as pa

from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoder import RawRows
from steelyard.core.features.encoders.base import Surprises
from steelyard.core.models.batches import (
    Batches,
    answer_width,
    batches_of,
    merged_notes,
    surprise_notes,
    write_predictions,
)
from steelyard.core.models.judged_rows import judged_at_most
from steelyard.core.models.model import ROWS_LEFT_OUT, Model
from steelyard.core.models.predictions import Predictions, PredictOptions
from steelyard.core.models.reports import as_warnings
from steelyard.core.models.weights import Scorer
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table
from steelyard.core.tables.write import OutputFormat, plain_table, write_table


@dataclass(kw_only=True)
class Use(ABC):
    """One question, asked once."""

    format: OutputFormat = "json"
    notes: list[Notice] = field(default_factory=list)
    """Those of the rows answered so far."""

    takes_batches: ClassVar[bool] = False
    """If not, the one batch is the whole table."""

    @property
    def width(self) -> int:
        """How many values it works out for each row."""
        return 1

    @property
    def is_plain(self) -> bool:
        """Whether it takes about as long as to predict the rows."""
        return False

    @abstractmethod
    def read_options(self, given: ReadOptions) -> ReadOptions: ...

    @abstractmethod
    def answer(self, batches: Batches) -> Iterator[bytes]: ...

    def rows_held(self, scan: Scan) -> int:
        """How many of its rows count against the limits of one request."""
        return scan.rows

    def of_table(self, table: Table) -> Batches:
        return self.of_scan(MemoryScan.of(table))

    def of_scan(self, scan: Scan) -> Batches:
        self.notes += scan.notices
        return lambda: [scan.table()]

    def look_ahead(self, batches: Batches) -> None:  # noqa: B027
        """Complete the notes before the answer is."""

    def _with_warnings(self, found: Mapping[str, Any]) -> bytes:
        return _dumps({**found, "warnings": [*as_warnings(self.notes), *found.get("warnings", [])]})


@dataclass
class Predict(Use):
    model: Model
    options: PredictOptions
    watch: Callable[[int, Surprises], None] | None = None
    """Is told each batch's rows and surprises."""

    takes_batches = True

    def __post_init__(self) -> None:
        self.model.check(self.options)

    @property
    def width(self) -> int:
        return answer_width(self.model, self.options)

    @property
    def is_plain(self) -> bool:
        return not self.options.explain

    def read_options(self, given: ReadOptions) -> ReadOptions:
        return self.model.read_options(given, self.options.id_column)

    def predict(self, rows: RawRows) -> Predictions:
        """The answer carries the notes of the earlier batches too."""
        answer = self.model.predict(rows, **self.options.keywords())
        if self.notes or answer.notes:
            self.notes = answer.notes = merged_notes([*self.notes, *answer.notes])
        if self.watch:
            self.watch(len(answer.output), answer.surprises)
        return answer

    def answer(self, batches: Batches) -> Iterator[bytes]:
        return write_predictions(map(self.predict, batches()), self.format)

    def of_scan(self, scan: Scan) -> Batches:
        self.notes += scan.notices
        return batches_of(self.model, scan, self.options)

    def look_ahead(self, batches: Batches) -> None:
        self.notes = merged_notes([*self.notes, *surprise_notes(self.model, batches)])


class Judge(Use):
    """The model passes over the table itself, and keeps a sample of a large one."""

    def rows_held(self, scan: Scan) -> int:
        return min(scan.rows, judged_at_most(len(scan.columns)))

    def of_scan(self, scan: Scan) -> Batches:
        self.notes += scan.notices
        return lambda: [cast(RawRows, scan)]


@dataclass
class Evaluate(Judge):
    model: Model
    against: Model | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.against, Model | None):
            raise InputError("`against` must be another model of a table.", code="not_comparable")

    @property
    def width(self) -> int:
        return sum(answer_width(model) for model in (self.model, self.against) if model)

    def read_options(self, given: ReadOptions) -> ReadOptions:
        return self.model.read_options(given, self.by, self.against)

    def answer(self, batches: Batches) -> Iterator[bytes]:
        return (
            self._with_warnings(self.model.evaluate(rows, against=self.against, by=self.by))
            for rows in batches()
        )


@dataclass
class Drift(Judge):
    model: Model

    def read_options(self, given: ReadOptions) -> ReadOptions:
        return self.model.read_options(given)

    def answer(self, batches: Batches) -> Iterator[bytes]:
        return (self._with_warnings(self.model.drift(rows)) for rows in batches())


@dataclass
class ScoreRows(Use):
    scorer: Scorer

    @property
    def is_plain(self) -> bool:
        return True

    def read_options(self, given: ReadOptions) -> ReadOptions:
        return self.scorer.read_options(given)

    def of_table(self, table: Table) -> Batches:
        self.notes += [note for note in table.notes if note.code in ROWS_LEFT_OUT]
        return super().of_table(table)

    def answer(self, batches: Batches) -> Iterator[bytes]:
        weights = np.concatenate([self.scorer.score(rows) for rows in batches()])
        if self.format != "json":
            return write_table(plain_table(pa.table({"weight": weights})), self.format)
        return iter([_dumps({"weights": weights} | ({"notes": self.notes} if self.notes else {}))])


def of_tables(model: object, name: str) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"{name} takes evidence, not a table.", code="wrong_model_kind")
    return model


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
