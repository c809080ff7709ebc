"""The weight and group columns of training, in the rows that a model is judged on."""

from steelyard.core.arrays import Floats, as_weights
from steelyard.core.errors import Notice
from steelyard.core.tables.names import match_names
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field


def row_weights(table: Table, name: str | None) -> tuple[Floats | None, list[Notice]]:
    """None where training had no weights, or the rows have none."""
    if name is None:
        return None, []
    own = match_names([name], table.types).get(name)
    if own is None or table.data[own].null_count == table.rows:
        message = f"The rows have no weights in {name!r}, as training had, so all count alike."
        return None, [Notice("unweighted_rows", message, [name])]
    values = as_floats(Field(name, "number").cells(table, own))
    return as_weights(values, f"The weight column {name!r} must have no gaps, and", table.rows), []


def ungrouped(table: Table, name: str | None, consequence: str) -> list[Notice]:
    if name is None or match_names([name], table.types):
        return []
    message = f"The rows have no groups in {name!r}, as training had, so {consequence}."
    return [Notice("ungrouped_rows", message, [name])]
