"""The readers of model files in older formats. `storable.from_bytes` imports them when it meets such a file.

A field that was only added needs no reader, since its default stands in. Three defaults lead to a branch
that serves format 1 alone: `Model.background`, `Text.in_pieces` and `UnseenClassesKept.seen`.
A stored report has no version. Reading one completes it, with `reports.trust.with_trust`.
"""

from steelyard.core.arrays import Ints
from steelyard.core.auto.source.views import View, Viewed
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.base import ColumnEncoder
from steelyard.core.features.encoders.categories import Categories, Category
from steelyard.core.features.encoders.numbers import Numbers
from steelyard.core.learners.base import Predictor
from steelyard.core.storable import converts
from steelyard.core.tables.typing.field import Field
from steelyard.core.transfer.unseen import UnseenClassesKept

# Format 1, which release 0.1 wrote.

converts("unseen_classes_kept")(UnseenClassesKept)


@converts("encoder")
def _encoder(
    fields: list[Field],
    conventions: dict[str, str],
    numbers: Numbers,
    categories: list[Category],
    texts: list[ColumnEncoder],
    terms: ColumnEncoder | None,
    is_sparse: bool,
) -> Encoder:
    blocks: list[ColumnEncoder] = [numbers] if numbers.names else []
    blocks += [Categories(categories, not is_sparse)] if categories else []
    return Encoder(fields, conventions, [*blocks, *texts, *([terms] if terms else [])], terms is not None)


@converts("with_columns")
def _with_columns(inner: Predictor, guides: list[Predictor]) -> Viewed:
    return Viewed(inner, View(guides=guides, marks_target=True))


@converts("partly_pooled")
def _partly_pooled(pooled: Predictor, boosted: Predictor, seen: Ints) -> UnseenClassesKept:
    return UnseenClassesKept(boosted, pooled, seen[:0], seen)
