"""Which target rows to label next: a random draw that is spread over the model's scores and the columns.

Every row has the same chance, so the new labels are a random sample and every interval still holds.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.arrays import Floats, Ints, dense, joined
from steelyard.core.errors import InputError
from steelyard.core.models.model import Model
from steelyard.core.models.reports import TrainReport
from steelyard.core.models.reports.conclusion import concluded
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.originals import as_typed
from steelyard.core.tasks.train import Inputs, TrainRequest

USUAL_ROWS, CONSIDERED_ROWS = 50, 20_000
DIRECTIONS, WIDEST = 6, 500
SCORE_BANDS = 8
"""The draw is first divided among this many bands of the score, which says most about a row's loss."""


class SuggestRequest(TrainRequest):
    def check(self, inputs: Inputs) -> None:
        self._training().check(inputs)
        self._unlabelled(AlignedTables(self, inputs, is_check=True))

    def suggest(self, inputs: Inputs) -> tuple[Table, TrainReport]:
        """The rows with all their columns, and the report of the model that they were spread by."""
        tables = AlignedTables(self, inputs, is_check=True, must_stack=True)
        tables.deal_rows()
        unlabelled = self._unlabelled(tables)
        model = self._training().train(inputs)
        count = min(self._rows(), len(unlabelled))
        # The same seed would else repeat the last round's places among the rows that are left.
        rng = np.random.default_rng([self.seed, len(unlabelled)])
        considered = rng.permutation(unlabelled)[: max(CONSIDERED_ROWS, count)]
        table = tables.target.table().take(considered)
        table = table.take(rng.permutation(spread_draw(coordinates(model, table), count, rng)))
        if (key := model.id_column or "") in table.originals:
            # The labels come back by these ids, so they must be written as they were typed.
            table = _with_words(table, key, as_typed(table, key))
        name = tables.target.own_names.get(model.label.name, model.label.name)
        if name not in table.types:
            table = _with_words(table, name, pa.nulls(count, pa.string()))
        report: TrainReport = {
            **model.report,
            "suggested": {"rows": count, "unlabelled_rows": len(unlabelled)},
        }
        return table, concluded("suggest", report)

    def _training(self) -> TrainRequest:
        self._rows()
        fields = {name: getattr(self, name) for name in TrainRequest.model_fields if name != "against"}
        return TrainRequest(**fields | {"params": {k: v for k, v in self.params.items() if k != "rows"}})

    def _rows(self) -> int:
        rows = self.params.get("rows", USUAL_ROWS)
        if type(rows) is not int or rows < 1:
            raise InputError(f"rows must be a whole number from 1; got {rows!r}.", code="invalid_params")
        return rows

    def _unlabelled(self, tables: AlignedTables) -> Ints:
        rows = np.flatnonzero(np.isnan(tables.read_labels(self.task or self.params.get("task")).target))
        if not len(rows):
            raise InputError(
                "Every target row has a label, so there is none to suggest.", code="all_labelled"
            )
        return rows


def spread_draw(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` rows, each with the same chance, one from each of as many compact parts of equal size.

    The rows are put in order by halving them again and again, first by the first coordinate alone and then
    by whichever varies most. Equal steps along that order, from a random start, make the draw.
    """

    def ordered(rows: Ints, draws: int) -> list[Ints]:
        if draws <= 1:
            return [rng.permutation(rows)]
        axis = 0 if draws * SCORE_BANDS > count * 1.2 else int(points[rows].var(axis=0).argmax())
        rows = rows[np.argsort(points[rows, axis], kind="stable")]
        cut = round(len(rows) * (draws // 2) / draws)
        return ordered(rows[:cut], draws // 2) + ordered(rows[cut:], draws - draws // 2)

    order = np.concatenate(ordered(rng.permutation(len(points)), count))
    return np.take(order, ((np.arange(count) + rng.random()) * len(order) / count).astype(np.intp))


def _with_words(table: Table, name: str, words: pa.ChunkedArray) -> Table:
    columns = {own: table.data[own] for own in table.types} | {name: words}
    originals = {own: cells for own, cells in table.originals.items() if own != name}
    return replace(table, data=pa.table(columns), types=table.types | {name: "category"}, originals=originals)


def coordinates(model: Model, table: Table) -> Floats:
    """The model's score, then the directions in which its scores and the columns vary most."""
    X = model.encoder.transform(table)
    output = joined([model.predictor.predict(X)]).reshape(table.rows, -1)
    score = output[:, -1] if output.shape[1] <= 2 else output.max(axis=1)
    columns = dense(X[:, np.argsort(-(X != 0).sum(axis=0), kind="stable")[:WIDEST]])
    return np.column_stack([_leading(part) for part in (score[:, None], output, columns)])


def _leading(X: Floats) -> Floats:
    """The rows along their principal directions, the first with a variance of 1."""
    centred = X - X.mean(axis=0, dtype=np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(X))
    placed: Floats = centred @ directions[:, ::-1][:, :DIRECTIONS] / (np.sqrt(variances[-1]) or 1)
    return placed
