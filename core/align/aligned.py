"""A job's tables side by side: which rows, which column plays which role, and the labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from steelyard.core.align.label import Label, gap_words
from steelyard.core.align.reconcile import respellings
from steelyard.core.align.roles import ROLES, Roles
from steelyard.core.align.row_order import KEY, PLACE, TWINS, deal
from steelyard.core.align.sampling import FEWEST_ROWS, MOST_ROWS, SampleRoles, affordable_rows, draw, shares
from steelyard.core.align.source_terms import check_new_names, map_as_given, map_by_inference, renaming
from steelyard.core.align.stacking import StackedParts
from steelyard.core.align.where import Part, SourceSelection
from steelyard.core.arrays import Floats, Ints, as_weights, mean_one
from steelyard.core.errors import InputError, Notice, TooCostlyToCheck
from steelyard.core.labels import Task
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.formats.svmlight import LABEL
from steelyard.core.tables.names import listed, match_names, require_names
from steelyard.core.tables.options import name_key
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import count_values
from steelyard.core.tables.typing.originals import as_typed

CHECKED_CELLS = 2_000_000
"""Stacking targets reads all their cells, and this many take a check about a second."""


FEWEST_APART = 10


class Labels(NamedTuple):
    """The label, and its encoding for the source's rows and the target's, with NaN for gaps."""

    label: Label
    source: Floats
    target: Floats

    @property
    def source_rows(self) -> Ints:
        """Those that have a label, which are all that a trainer sees."""
        return np.flatnonzero(~np.isnan(self.source))


class AlignedTables:
    """Reads a column only when asked, so that checking a job is quick. `notices` grows as it learns."""

    def __init__(
        self,
        roles: Roles,
        catalogue: Catalogue,
        *,
        is_check: bool = False,
        room: int | None = None,
        must_stack: bool = False,
        any_order: bool = False,
    ) -> None:
        """Inferring a mapping reads every column, so a check does it only for tables that plainly disagree.

        A check also leaves the rows in the order given, as does a job that is the same in `any_order`.
        It ends before stacking large targets, unless it `must_stack`. `room` is the most source rows taken.
        """
        self.roles = roles
        self.sources, targets = (
            [Part(selection, catalogue, role) for selection in roles.selections(role)] for role in ROLES
        )
        self.parts = [*self.sources, *targets]
        self.notices = [notice for part in self.parts for notice in part.scan.notices]
        # A source may stand in for a target that is given as margins.
        selections = [selection for role in ROLES for selection in roles.selections(role)]
        mapped = [
            part for part, own in zip(self.parts, selections, strict=True) if isinstance(own, SourceSelection)
        ]
        map_as_given(mapped, roles.mapping)
        check_new_names(
            self.sources, targets, [*filter(None, [roles.label, roles.weight_column]), *roles.ignore]
        )
        self.names = self._name_columns()
        self.is_svmlight = self._check_formats()
        self.label = self._role(roles.label or (LABEL if self.is_svmlight else None), [])
        self.id_column = self._role(roles.id_column, [])
        self.weight_column = self._role(roles.weight_column, [])
        self.group_column = self._role(roles.group_column, [])
        self.time_columns = self.find(roles.time_names())
        self.site_column = self._role(roles.site_name(), targets[:1])
        self.is_one_table = not self.sources
        """If so, its labelled rows stand as the source and the others as `target`, but all are the target."""
        if self._has_source_ids():
            self._role(self.id_column, self.sources)
        self._check_shared_rows(targets)
        cells = sum(part.rows * len(part.own_names) for part in targets) if targets[1:] else 0
        if is_check and not must_stack and cells > CHECKED_CELLS:
            raise TooCostlyToCheck
        stack = StackedParts(targets, self.sources, self.label, self.id_column)
        self.target, self.added = stack.target, stack.added
        self.notices += stack.notices
        self.source_key: str | None = None
        """A key that was recognised, once the columns have been reviewed."""
        self.parts = [*self.sources, self.target]
        self._sample(room, is_check=is_check)
        if self.is_one_table:
            self._divide()
        self._starts = dict(
            zip(self.parts, np.cumsum([0, *(part.rows for part in self.parts)]), strict=False)
        )
        self._ranks = {} if is_check or any_order else self.deal_rows()
        given = [source.mapping for source in self.sources]
        for source in self.sources:
            is_foreign = not (self.is_svmlight or self.is_one_table)
            if source.mapping != {} and is_foreign and (not is_check or self._disagree(source)):
                self.notices += map_by_inference(source, self.target, self._comparable_names(), self.label)
        self.names = list(dict.fromkeys(name for part in self.parts for name in part.own_names))
        if self._ranks and given != [source.mapping for source in self.sources]:
            # So that the inferred mapping gives the same model when it is given.
            self._ranks = self.deal_rows()
        self._first_notices = self.notices.copy()

    @property
    def source_rows(self) -> int:
        return sum(part.rows for part in self.sources)

    def deal_rows(self) -> dict[Part, Ints]:
        """Put each data set's rows in an order that follows from their content. Equal rows share a rank."""
        traits = [name for name in self._comparable_names() if name != self.label] + self.time_columns
        return {part: deal(part, traits, [self.label, self.weight_column]) for part in self.parts}

    def keep(self, kept: Ints) -> None:
        """Start again, as if the job had only these rows, counted through the sources and then the target."""
        starts = np.cumsum([0, *(part.rows for part in self.parts)])
        for part, start, rows in zip(
            self.parts, starts, np.split(kept, kept.searchsorted(starts[1:])), strict=False
        ):
            part.keep(rows - start)
        self.sources = [part for part in self.sources if part.rows]
        self.parts = [*self.sources, self.target]
        self._ranks, self.notices = self.deal_rows(), self._first_notices.copy()

    def find(self, names: Iterable[str]) -> list[str]:
        """The job's names for columns that the request names, as the target or as a mapped source does."""
        known = {own: name for part in self.sources for name, own in part.own_names.items()}
        known = {own: name for own, name in known.items() if name_key(own) != name_key(name)}
        known |= {name: name for name in self.names}
        found = require_names(dict.fromkeys(names), known, "the source or the target")
        return list(dict.fromkeys(known[name] for name in found.values()))

    def with_roles(self) -> dict[str | None, str]:
        """The columns that have some other part than that of a feature, and which."""
        roles = {self.id_column: "the id", self.weight_column: "the weight", self.group_column: "the group"}
        roles |= dict.fromkeys(self.time_columns, "the time")
        for part in self.parts:
            selecting = set(part.where.values())
            roles |= {name: "in `where`" for name, own in part.own_names.items() if own in selecting}
        return roles | {self.site_column: "the site", self.label: "the label"}

    def load(self, names: Iterable[str | None]) -> None:
        """Read these columns, and those with a role, in one pass over each data set."""
        wanted = [*names, self.label, self.weight_column]
        for part in self.parts:
            part.load(name for name in wanted if name is not None)

    def files(self, name: str) -> dict[str, Table]:
        return {part.title: part.column(name) for part in self.parts}

    def read_labels(self, task: Task | None) -> Labels:
        name = self.label
        if name is None:
            raise InputError("This job needs `label`: the column to predict.", code="label_needed")
        for part in self.sources:
            require_names([name], part.own_names, part.title, renaming(part, name) * self.target.has(name))
            if not part.filled(name):
                raise InputError(f"No row of {part.title} has a label in {name!r}.", code="label_needed")
        files = {part.title: part.column(name) for part in self.parts if part.filled(name)}
        words = self._target_gap_words(name)
        if words:
            given = files.pop(self.target.title)
            cells = Field(name, "category", words).cells(given)
            if cells.null_count < len(cells):
                files[self.target.title] = replace(given, data=pa.table({name: cells}))
        label, notices = Label.fit(name, files, task)
        label = label.with_gaps(words)
        *sources, target = (label.encode(part.column(name)) for part in self.parts)
        source = np.concatenate(sources)
        self.notices += notices
        if label.field.type == "category":
            self.notices += respellings(name, [label.field.cells(table) for table in files.values()])
        if gaps := int(np.isnan(source).sum()):
            message = (
                f"{gaps:,} of {len(source):,} source rows have no label, so nothing is learnt from them."
            )
            self.notices.append(Notice("unlabelled_source_rows", message, [name]))
        if label.classes and not self.is_one_table:
            self._compare_classes(label, source, target)
        return Labels(label, source, target)

    def prior_weights(self) -> tuple[Floats | None, Floats | None]:
        """The source's at mean 1, and the target's as typed, since those may count a population.

        They undo an uneven sample too.
        """
        if self.is_one_table:
            return self._weights_of_one_table()
        source, target = self._stated_weights()
        of_source = np.concatenate([part.sampling_weights for part in self.sources])
        if len(of_source) and np.ptp(of_source):
            source = mean_one(of_source if source is None else source * of_source)
        of_target = self.target.sampling_weights
        if self.target.drawn and (target is not None or np.ptp(of_target)):
            target = of_target if target is None else target * of_target
        return source, target

    def _weights_of_one_table(self) -> tuple[Floats | None, Floats | None]:
        """Both sides are on the one scale."""
        weights = np.concatenate([part.sampling_weights for part in self.parts])
        if (name := self.weight_column) is not None:
            weights = weights * self._weights(name, self.parts, "table")
        source, target = np.split(weights, [self.source_rows])
        return (source, target) if np.ptp(weights) else (None, None)

    def _stated_weights(self) -> tuple[Floats | None, Floats | None]:
        if (name := self.weight_column) is None:
            return None, None
        in_source = any(part.has(name) for part in self.sources)
        return (
            mean_one(self._weights(name, self.sources, "source")) if in_source else None,
            self._weights(name, [self.target], "target") if self.target.filled(name) else None,
        )

    def _weights(self, name: str, parts: Sequence[Part], side: str) -> Floats:
        what = f"The weight column {name!r} of the {side}"
        try:
            values = np.concatenate([as_floats(Field(name, "number").cells(p.column(name))) for p in parts])
        except InputError as error:
            raise InputError(f"{what} must hold numbers. {error}", code=error.code) from error
        as_weights(values, f"{what} must have no gaps, and", len(values))
        return values

    def source_index(self) -> pa.Table:
        """`dataset` and `row_id` of each source row; with an id column, its `position` as well.

        `PLACE` and `TWINS` serve to give results back in the caller's order.
        """
        datasets = [pa.repeat(part.dataset, part.rows) for part in self.sources]
        positions = np.concatenate([part.scan.positions[part.places] for part in self.sources])
        index = {"dataset": pa.chunked_array(datasets), "row_id": positions}
        if (name := self.id_column) is not None and self._has_source_ids():
            index |= {"row_id": self._source_ids(name), "position": positions}
        elif self.source_key is not None:
            index[KEY + self.source_key] = self._source_ids(self.source_key)
        starts = {part: self._starts[part] for part in self.sources}.items()
        index[PLACE] = np.concatenate([start + part.places for part, start in starts])
        index[TWINS] = np.concatenate([start + self._ranks.get(part, part.places) for part, start in starts])
        return pa.table(index)

    def _source_ids(self, name: str) -> pa.ChunkedArray:
        ids = [as_typed(part.column(name), name) for part in self.sources]
        if len({column.type for column in ids}) > 1 or ids[0].type not in (pa.int64(), pa.float64()):
            ids = [as_text(column) for column in ids]
        return pa.chunked_array([chunk for column in ids for chunk in column.chunks], ids[0].type)

    def _sample(self, room: int | None, *, is_check: bool) -> None:
        """A check draws by the rows' places, which spares it the reading of their cells."""
        if sum(part.rows for part in self.parts) <= FEWEST_ROWS // 2:
            return
        traits = [name for name in self._comparable_names() if name != self.label]
        room = room or affordable_rows(len(traits))
        rooms = [(share, share) for share in shares([part.rows for part in self.sources], room)]
        rooms.append((max(room // 4, FEWEST_ROWS // 2), max(room, MOST_ROWS) if self.source_rows else room))
        named = self.label, self.site_column, self.group_column
        for part, (own, labelled) in zip(self.parts, rooms, strict=True):
            label, site, group = (part.own_names.get(name or "") for name in named)
            telling = [part.own_names[name] for name in traits if part.has(name) and not is_check]
            part.narrow(draw(part.scan, SampleRoles(label, site, group, telling), own, labelled))

    def _divide(self) -> None:
        """Where nearly every row has a label, some stay beside the others, so that no side is empty."""
        if (name := self.label) is None:
            raise InputError("This job needs `label`: the column to predict.", code="label_needed")
        if self.site_column == name:
            raise InputError(f"{name!r} cannot be both the label and the site.", code="invalid_site_column")
        table = self.target
        if table.filled(name) < 2:
            raise InputError(
                f"Fewer than two rows of {table.name} have a label in {name!r}.", code="label_needed"
            )
        if table.rows - table.filled(name) < FEWEST_APART:
            self.deal_rows()
        is_source = table.column(name).data[name].is_valid().to_numpy()
        if np.count_nonzero(~is_source) < FEWEST_APART:
            is_source[np.flatnonzero(is_source)[1::4]] = False
        self.sources = [table.split_off(is_source, f"the labelled rows of {table.name}")]
        self.parts = [*self.sources, table]

    def _comparable_names(self) -> list[str]:
        """The label, and the columns that may become features."""
        names = self.names if self.roles.features is None else self.find(self.roles.features)
        others = {*self.with_roles(), *self.find(self.roles.ignore)}
        return [*filter(None, [self.label]), *(name for name in names if name not in others)]

    def _disagree(self, source: Part) -> bool:
        """Whether the job might be refused without a mapping."""
        ours, theirs = (
            {(name, part.stored[own].type) for name, own in part.own_names.items()}
            for part in (source, self.target)
        )
        if (self.label, "category") in ours & theirs and (name := self.label):
            values = [count_values(as_text(part.column(name).data[name])) for part in (source, self.target)]
            if values[1].keys() - values[0].keys():
                return True
        return bool(ours - theirs and theirs - ours)

    def _target_gap_words(self, name: str) -> list[str]:
        columns = (Field(name, "category").cells(part.column(name)) for part in self.sources)
        classes = (value for column in columns for value in count_values(column))
        words, notices = gap_words(self.target.column(name), name, classes)
        self.notices += notices
        return words

    def _name_columns(self) -> list[str]:
        """Every column once, under the name that the first data set to have it uses."""
        names: list[str] = []
        for part in self.parts:
            stored = {part.name_of(own): own for own in part.stored}
            known = match_names(names, stored)
            taken = set(known.values())
            new = [own for own in stored if own not in taken]
            part.own_names = {name: stored[own] for name, own in (known | {own: own for own in new}).items()}
            names += new
            if renamed := {own: name for name, own in known.items() if own != name}:
                verb = "was" if len(renamed) == 1 else "were"
                message = (
                    f"In {part.title}, {listed(renamed)} {verb} matched with {listed(renamed.values())}."
                )
                self.notices.append(Notice("names_matched", message, list(renamed.values())))
            is_later_target = part in self.parts[len(self.sources) + 1 :]
            if list(known.values()) != [own for own in stored if own in taken] and not is_later_target:
                message = f"The columns of {part.title} come in another order, and were matched by name."
                self.notices.append(Notice("column_order", message))
        return names

    def _check_formats(self) -> bool:
        svmlight = [part.title for part in self.parts if part.sparse is not None]
        if svmlight and (others := [part.title for part in self.parts if part.sparse is None]):
            message = (
                f"The features of {svmlight[0]} are numbered (svmlight), and those of {others[0]} are named."
            )
            raise InputError(message, code="irreconcilable_column")
        return bool(svmlight)

    def _role(self, given: str | None, needed_in: Sequence[Part]) -> str | None:
        if given is None:
            return None
        [name] = self.find([given])
        for part in needed_in:
            require_names([name], part.own_names, part.title)
        return name

    def _has_source_ids(self) -> bool:
        """The target alone may have the ids, which then serve to add labels and to name predictions."""
        return any(part.has(self.id_column) for part in self.sources if self.id_column)

    def _check_shared_rows(self, targets: list[Part]) -> None:
        for role, parts in zip(ROLES, (self.sources, targets), strict=True):
            if len({part.title for part in parts}) < len(parts):
                raise InputError(f"`{role}` lists the same rows twice.", code=f"repeated_{role}")
        shared = sum(
            target.scan.overlap([part.scan for part in self.sources if part.dataset == target.dataset])
            for target in targets
        )
        if shared:
            message = f"{shared:,} target rows are source rows too."
            self.notices.append(Notice("shared_rows", message))

    def _compare_classes(self, label: Label, source: Floats, target: Floats) -> None:
        in_source, in_target = (
            set(np.unique(y[~np.isnan(y)]).astype(int).tolist()) for y in (source, target)
        )
        new = listed(label.classes[code] for code in sorted(in_target - in_source))
        if len(in_target) > 1 and not in_target & in_source:
            old = listed(label.classes[code] for code in sorted(in_source))
            message = f"The label {label.name!r} has no class on both sides: {old} against {new}."
            raise InputError(message, code="irreconcilable_column")
        if new:
            message = f"Only the target has the class {new}, so it is learnt from the target's rows alone."
            self.notices.append(Notice("class_only_in_target", message, [label.name]))
