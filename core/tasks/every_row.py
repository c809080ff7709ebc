"""The weight of every source row, where the weights were fitted on a sample."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from steelyard.core import progress
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.mapping.terms import rewritten
from steelyard.core.align.where import Selection, SourceSelection
from steelyard.core.arrays import Floats, as_weights
from steelyard.core.models.weights import Scorer, Weights, Written
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.references.folders import despite_outages, reaching
from steelyard.core.tables.references.output import Output, OutputFile
from steelyard.core.tables.scan import part_count
from steelyard.core.tables.stored import stretch_of
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.originals import as_typed

BATCH_CELLS = 1_000_000
SCALED = "weight", "prior_weight"


class SourceStretch(SourceSelection):
    """Some rows of one source, for any worker to weigh. The columns have that source's own names."""

    first: int
    last: int | None
    id_column: str | None
    key: str | None
    weight_column: str | None

    def batches(self, scorer: Scorer, inputs: Catalogue) -> Iterator[pa.Table]:
        """`Totals` has yet to bring them to a mean of 1."""
        scorer, whole = replace(scorer, mapping=self.mapping or {}), inputs.scan(self.dataset)
        scan = whole.take(slice(self.first, self.last)).where(self.where, self.name, is_part=True)
        done = 0
        for batch in scan.batches(max(BATCH_CELLS // max(len(scan.columns), 1), 1000)):
            positions = scan.take(slice(done, done := done + batch.rows)).positions
            ids = as_typed(batch, self.id_column) if self.id_column else positions
            columns = {"dataset": pa.repeat(self.dataset, batch.rows), "row_id": ids}
            if self.key:
                is_taken = self.key in ("dataset", "row_id", "weight", "position", "prior_weight")
                columns["id_" * is_taken + self.key] = as_typed(batch, self.key)
            columns["weight"] = _scores(scorer, batch)
            if self.id_column:
                columns["position"] = positions
            if name := self.weight_column:
                prior = as_floats(Field(name, "number").cells(batch))
                as_weights(
                    np.r_[prior, 1], f"The weight column {name!r} must have no gaps, and", len(prior) + 1
                )
                columns |= {"weight": columns["weight"] * prior, "prior_weight": prior}
            yield pa.table(columns)


def _scores(scorer: Scorer, batch: Table) -> Floats:
    """Without its class, the best guess at a row's ratio is the mean one."""
    if (label := scorer.label) is None:
        return scorer.score(batch)
    mapped, scores = rewritten(batch, scorer.mapping), np.ones(batch.rows)
    if len(rows := np.flatnonzero(label.encode(mapped, label.name_in(mapped)) >= 0)):
        scores[rows] = scorer.score(batch.take(rows))
    return scores


def stretches(fitted: Weights, tables: AlignedTables, sources: Sequence[Selection]) -> list[SourceStretch]:
    """None if the fit saw every row, or cannot weigh others."""
    if not (fitted.scorer and any(part.drawn for part in tables.sources)):
        return []
    roles = {"id_column": tables.id_column, "key": tables.source_key, "weight_column": tables.weight_column}
    return [
        SourceStretch(
            dataset=part.dataset,
            where=source.where,
            mapping=part.mapping,
            first=rows.start,
            last=rows.stop,
            **{role: part.own_names.get(name or "") for role, name in roles.items()},
        )
        for part, source in zip(tables.sources, sources, strict=True)
        for rows in part.whole.parts(part_count(part.whole.rows))
    ]


@dataclass
class Totals:
    """What every stretch must know of all the others."""

    rows: int = 0
    sums: dict[str, float] = field(default_factory=dict)
    types: dict[str, list[str]] = field(default_factory=dict)
    """Sources may differ in those of their ids, which then all become text."""

    def __add__(self, other: "Totals") -> "Totals":
        sums = {name: self.sums.get(name, 0) + other.sums.get(name, 0) for name in self.sums | other.sums}
        types = {name: sorted({*self.types.get(name, []), *found}) for name, found in other.types.items()}
        return Totals(self.rows + other.rows, sums, self.types | types)

    def counting(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for batch in batches:
            sums = {
                name: float(batch[name].to_numpy().sum()) for name in SCALED if name in batch.column_names
            }
            types = {one.name: [str(one.type)] for one in batch.schema}
            vars(self).update(vars(self + Totals(batch.num_rows, sums, types)))
            yield batch

    def scaled(self, batch: pa.Table) -> pa.Table:
        columns = {n: as_text(batch[n]) if len(self.types[n]) > 1 else batch[n] for n in batch.column_names}
        means = {name: total / self.rows or 1 for name, total in self.sums.items()}
        return pa.table(columns | {name: batch[name].to_numpy() / mean for name, mean in means.items()})

    def rewrite(self, output: Output, name: str, number: int) -> list[OutputFile]:
        with reaching(output.address), output.open(name) as file:
            return output.write(number, map(self.scaled, stretch_of(file, 0, self.rows)))


def weigh_every_row(
    fitted: Weights, plan: list[SourceStretch], inputs: Catalogue, output: Output | None
) -> Weights:
    """One stretch after another."""
    assert fitted.scorer
    scorer = fitted.scorer

    def weigh(number: int) -> tuple[Totals, list[pa.Table], list[OutputFile]]:
        progress.report(number / len(plan), "weighing every row")
        batches = (own := Totals()).counting(plan[number].batches(scorer, inputs))
        return (own, [], output.write(number, batches, "_unscaled")) if output else (own, list(batches), [])

    done = [despite_outages(partial(weigh, number)) for number in range(len(plan))]
    totals = sum((own for own, _, _ in done), Totals())
    if output is None:
        return replace(
            fitted, values=pa.concat_tables(totals.scaled(one) for _, own, _ in done for one in own)
        )
    files = []
    for number, file in enumerate(file for _, _, own in done for file in own):
        files += despite_outages(partial(totals.rewrite, output, file["name"], number))
    despite_outages(partial(output.finish, files))
    return replace(fitted, written=Written(output, files))
