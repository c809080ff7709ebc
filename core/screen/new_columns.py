"""Which of the columns that only the target has are features.

No source vouches for such a column, and it is often filled in after the outcome. So it is also tested on the
labelled rows alone, for where no other rows can show that it is known in time.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import Floats, subsample
from steelyard.core.errors import Notice
from steelyard.core.screen.keys import (
    KEY,
    MAX_DOMAIN_NAMES,
    are_serials,
    is_constant,
    is_short_text,
    why_id_like,
)
from steelyard.core.screen.label_evidence import LabelEvidence
from steelyard.core.screen.leaks import (
    BY_CHANCE,
    FEWEST_UNLABELLED,
    GIVES_AWAY,
    JUDGED_ROWS,
    as_numbers,
    explained,
    is_leak,
)
from steelyard.core.tables.names import listed
from steelyard.core.tables.typing.field import Field

FEWEST_LABELS, FEWEST_FILLED = 20, 10  # in the target, and beside a value of the column
RESTATES, SUSPECT = 0.99, 0.9  # shares of the label's variance; a stone's weight explains 0.97 of its price
UNLEARNT, AFTERWARDS, UNRELATED_DATE = "unlearnt", "afterwards", "a date that the labels do not follow"


def has_enough_labels(tables: AlignedTables, labels: Labels | None) -> bool:
    """A check of the job has not read the `labels` yet."""
    if labels is None:
        return tables.label is not None and tables.target.filled(tables.label) >= FEWEST_LABELS
    weight = tables.prior_weights()[1]
    return bool(
        np.count_nonzero(~np.isnan(labels.target) * (1 if weight is None else weight)) >= FEWEST_LABELS
    )


def judge_new(tables: AlignedTables, name: str, labels: Labels) -> Field | str:
    """The column as a feature, or the reason why it is none."""
    table, y, for_classes = tables.target.column(name), labels.target, bool(labels.label.classes)
    field, notices = reconcile(name, {tables.target.title: table})
    column = field.cells(table)
    if field.type == "category" and is_short_text([column]):
        field = replace(field, type="text")
    if tables.roles.features is None:
        if is_constant([column]):
            return "constant"
        if not (field.written_as or field.separators) and (
            reason := _why_id_like(field, column, LabelEvidence(y, for_classes))
        ):
            return reason
        if field.type != "vector" and (reason := _why_too_late(column, y, for_classes, name, notices)):
            return reason
        known = column.filter(~np.isnan(y)).drop_null()
        if len(known) < FEWEST_FILLED or (
            field.type == "category" and len(pc.unique(known)) > len(known) / 1.5
        ):
            return UNLEARNT
        if field.type == "datetime" and not LabelEvidence(y, for_classes).follow_order([column]):
            return UNRELATED_DATE
    tables.notices += notices
    return field


def used_notice(fields: list[Field], labels: Labels) -> list[Notice]:
    names, count = [field.name for field in fields], np.count_nonzero(~np.isnan(labels.target))
    message = (
        f"Only the target has {listed(names)}, so the model learnt about that from its {count:,} labels, and "
        "new rows need it too. Put a column in `ignore` if it is not known before the outcome."
    )
    return [Notice("target_only_column", message, names)] if names else []


def _why_id_like(field: Field, column: pa.ChunkedArray, evidence: LabelEvidence) -> str | None:
    """The target stands in for both sides. Many serials that recur name customers, and new ones will come."""
    if field.type == "category":
        values = pc.unique(column).drop_null()
        if len(values) > MAX_DOMAIN_NAMES and are_serials([values]):
            return KEY
    return why_id_like(field.type, [column, column], evidence)


def _why_too_late(
    column: pa.ChunkedArray, y: Floats, for_classes: bool, name: str, notices: list[Notice]
) -> str | None:
    known = np.flatnonzero(~np.isnan(y))
    if is_leak([column.take(known), column], y[known], y, for_classes=for_classes):
        return "leak"
    values = as_numbers([column])
    rows, others = subsample(known, JUDGED_ROWS, np.random.default_rng(0)), values[np.isnan(y)]
    share = explained(values[rows], y[rows], for_classes)
    # Rows that await their label and already have the column show that it comes in time.
    is_in_time = len(others) >= FEWEST_UNLABELLED and len(np.unique(others)) > 1
    if not is_in_time and (share >= RESTATES or _is_filled_by_outcome(values[rows], y[rows], for_classes)):
        return AFTERWARDS
    if share >= SUSPECT:
        message = f"{name!r} alone explains {share:.0%} of the label. Was it filled in after the outcome?"
        notices.append(Notice("possible_leak", f"{message} If so, put it in `ignore`.", [name]))
    return None


def _is_filled_by_outcome(values: Floats, y: Floats, for_classes: bool) -> bool:
    """Whether the label says if a cell is blank. Without gaps, that is the commonest value, as 0 or none."""
    distinct, counts = np.unique(values, return_counts=True)
    has_gaps = np.isinf(distinct[-1])
    for blank in {distinct[counts.argmax()], *distinct[-1:][: int(has_gaps)]}:
        filled = values != blank
        if not filled.any():
            continue
        # The rows with such labels as the filled ones have: one class, or a range.
        alike = (y >= y[filled].min()) & (y <= y[filled].max())
        is_apart = not (for_classes and np.ptp(y[filled])) and (
            scipy.stats.hypergeom.sf(filled.sum() - 1, len(y), alike.sum(), filled.sum()) < BY_CHANCE
        )
        if is_apart and not for_classes:
            is_apart = np.count_nonzero(alike & ~filled) <= 0.02 * len(y)
        gives_away = explained(filled.astype(float), y, for_classes) >= GIVES_AWAY
        # A trait's rarer values may well occur in one class only, but a gap or a 0 is no such trait.
        is_empty = np.isinf(blank) or (blank == 0 and len(distinct) > FEWEST_FILLED)
        if (is_apart or gives_away) if is_empty else (is_apart and gives_away):
            return True
    return False
