"""Which columns a job learns from, and why it leaves the others out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.reconcile import one_sided_values, reconcile, respellings
from steelyard.core.errors import InputError, Notice
from steelyard.core.screen.codes import as_codes
from steelyard.core.screen.keys import (
    KEY,
    RUNNING_NUMBER,
    STAMP,
    are_serials,
    is_constant,
    is_short_text,
    why_id_like,
)
from steelyard.core.screen.label_evidence import LabelEvidence
from steelyard.core.screen.leaks import is_leak, rests_as_long
from steelyard.core.screen.new_columns import AFTERWARDS, UNLEARNT, has_enough_labels, judge_new, used_notice
from steelyard.core.screen.time_column import TimeColumn
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.typing.field import Field

EMPTY_FROM_ROWS = 10
"""In fewer rows than this a column may be all gaps by chance."""

_LEFT_OUT = {
    "source": ("one_sided_column", "only the source has values"),
    "target": ("one_sided_column", "only the target has values"),
    UNLEARNT: (
        "one_sided_column",
        "only the target has values, and its labels are too few to learn from them",
    ),
    AFTERWARDS: (
        "label_leak",
        "only the target has it, and it gives the label away, as if it were filled in after the outcome. "
        "`features` brings it back",
    ),
    "constant": ("constant_column", "every row has the same value"),
    "leak": (
        "label_leak",
        "it varies where the label is known, but not in the rows that are still to be predicted. "
        "`features` brings it back",
    ),
}


def cells_of(tables: AlignedTables, field: Field) -> list[pa.ChunkedArray]:
    """The sources' and then the target's."""
    return [field.cells(part.column(field.name)) for part in tables.parts]


class ColumnChoice:
    def __init__(
        self, tables: AlignedTables, labels: Labels | None = None, time: TimeColumn | None = None
    ) -> None:
        """With `labels`, columns that give them away are left out too. `time` is a feature already."""
        self._tables, self._labels, self._time = tables, labels, time
        self.y = None if labels is None else np.concatenate([labels.source, labels.target])
        self._for_classes = labels is not None and bool(labels.label.classes)
        self._evidence = None if self.y is None else LabelEvidence(self.y, self._for_classes)
        self._are_named = tables.roles.features is not None
        self.left_out: dict[str, list[str]] = {}
        """The columns left out for each reason."""
        self.new: list[Field] = []
        """The features that only the target has, once `choose` has given the others."""
        self._takes_new = tables.roles.takes_new_columns() and has_enough_labels(tables, labels)
        self._candidates = self._choose_candidates()

    def check(self) -> bool:
        """Raise what `choose` would, reading as few columns as can be. Returns whether any is free text."""
        tables = self._tables
        types = {
            name: {part.stored[part.own_names[name]].type for part in tables.parts if part.has(name)}
            for name in self._candidates
        }
        disputed = [name for name in self._candidates if len(types[name]) > 1]
        agreed = [name for name in self._candidates if len(types[name]) == 1]
        tables.load([*disputed, *agreed[:2]])
        usable = chain(list(self._usable(disputed)), self._usable(agreed[:2]), self._usable(agreed[2:]))
        if next(usable, None) is None:
            self._last_resort()
        return tables.is_svmlight or {"text"} in types.values()

    def choose(self) -> list[Field]:
        """The features. What was reconciled or left out goes to the tables' notices."""
        tables = self._tables
        fields = list(self._usable(self._candidates)) or self._last_resort()
        categories = {field.name: cells_of(tables, field) for field in fields if field.type == "category"}
        for name, columns in categories.items():
            tables.notices += respellings(name, columns)
        tables.notices += [] if tables.is_one_table else one_sided_values(categories)
        for field in fields:
            if lacking := [part.title for part in tables.parts if not part.has(field.name)]:
                message = f"Column {field.name!r} is not in {' or '.join(lacking)}, and counts as gaps there."
                tables.notices.append(Notice("one_sided_column", message, [field.name]))
        self._choose_new()
        for reason, names in self.left_out.items():
            code, why = _LEFT_OUT.get(
                reason, ("id_like_column", f"it is {reason}. `features` brings it back")
            )
            if reason == STAMP and self._labels is not None and self._time is None:
                why += ". If it says when each row happened, name it as `time_column`, and `auto` forecasts"
            tables.notices.append(Notice(code, f"Left out {listed(names)}: {why}.", names))
        return fields

    def _choose_new(self) -> None:
        if self._labels is None or not self._tables.roles.takes_new_columns():
            return
        for name in self.left_out.pop("target", []):
            verdict = judge_new(self._tables, name, self._labels) if self._takes_new else UNLEARNT
            if isinstance(verdict, Field):
                self.new.append(verdict)
            else:
                self.left_out.setdefault(verdict, []).append(name)
        self._tables.notices += used_notice(self.new, self._labels)

    def _choose_candidates(self) -> list[str]:
        tables, asked = self._tables, self._tables.roles
        roles, timed = tables.with_roles(), self._time.names if self._time else []
        if asked.features is None:
            ignored = {*tables.find(asked.ignore), *timed}
            return [name for name in tables.names if name not in roles and name not in ignored]
        if asked.ignore:
            raise InputError("Give `features` or `ignore`, not both.", code="invalid_features")
        names = [name for name in tables.find(asked.features) if name not in [*timed, tables.site_column]]
        for name in names:
            if name in roles:
                raise InputError(
                    f"{name!r} is {roles[name]}, so it cannot be a feature.", code="invalid_features"
                )
        require_names(names, tables.target.own_names, tables.target.title)
        if not self._takes_new:
            require_names(names, [name for part in tables.sources for name in part.own_names], "the source")
        return names

    def _usable(self, names: list[str]) -> Iterator[Field]:
        self._tables.load(names)
        for name in names:
            verdict = self._judge(name)
            if isinstance(verdict, Field):
                yield verdict
            else:
                self.left_out.setdefault(verdict, []).append(name)

    def _judge(self, name: str) -> Field | str:
        """The column as a feature, or the reason why it is none."""
        tables = self._tables
        if not self._are_named and (reason := self._why_one_sided(name)):
            return reason
        if self._are_named and not any(part.has(name) for part in tables.sources):
            return "target"
        files = tables.files(name)
        try:
            field, notices = reconcile(name, files)
        except InputError:
            # Two systems' keys need not even have one type.
            as_keys = cells_of(tables, Field(name, "category"))
            has_dates = any(table.types[name] == "datetime" for table in files.values())
            if (
                self._are_named
                or has_dates
                or not (are_serials(as_keys) and why_id_like("category", as_keys) == KEY)
            ):
                raise
            return KEY
        columns, is_written = cells_of(tables, field), field.written_as or field.separators
        if not self._are_named:
            if not is_written and (reason := why_id_like(field.type, columns, self._evidence)):
                return reason
            if is_constant(columns):
                return "constant"
            if self._is_leak(field):
                return "leak"
        tables.notices += notices
        if field.type == "number" and not is_written:
            field, notices = as_codes(field, list(files.values()), self.y, self._for_classes)
            tables.notices += notices
            return field
        return replace(field, type="text") if field.type == "category" and is_short_text(columns) else field

    def _why_one_sided(self, name: str) -> str | None:
        tables = self._tables
        in_source, in_target = (
            any(part.filled(name) or (part.has(name) and part.rows < EMPTY_FROM_ROWS) for part in side)
            for side in (tables.sources, [tables.target])
        )
        if in_source == in_target:
            return None
        if in_target:
            return "target"
        types = {part.stored[part.own_names[name]].type for part in tables.sources if part.has(name)}
        if len(types) > 1 or not tables.target.has(name):
            return "source"
        field = Field(name, types.pop())
        return None if self._rests(field) else "leak" if self._is_leak(field) else "source"

    def _is_leak(self, field: Field) -> bool:
        if self._labels is None or not self._tables.target.has(field.name):
            return False
        columns = cells_of(self._tables, field)
        seems = is_leak(columns, self._labels.source, self._labels.target, for_classes=self._for_classes)
        return seems and not self._rests(field)

    def _rests(self, field: Field) -> bool:
        if self._time is None or self.y is None:
            return False
        return rests_as_long(cells_of(self._tables, field), self.y, self._time.of_rows(self._tables))

    def _last_resort(self) -> list[Field]:
        """With nothing else to go by, a column that counts is more likely a measurement than a row number."""
        if self._time or (self._tables.is_svmlight and any(part.sparse.nnz for part in self._tables.parts)):
            return []
        if counting := self.left_out.pop(RUNNING_NUMBER, []):
            return [reconcile(name, self._tables.files(name))[0] for name in counting]
        reasons = [
            f" {listed(names)}: {_LEFT_OUT[reason][1] if reason in _LEFT_OUT else reason}."
            for reason, names in self.left_out.items()
        ]
        raise InputError(f"No column is left to use as a feature.{''.join(reasons)}", code="no_features")
