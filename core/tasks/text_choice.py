"""A train job's rows, with the texts' sentence embeddings unless the source's labels speak against them."""

import numpy as np
import pyarrow.compute as pc

from steelyard.core.align.aligned import Labels
from steelyard.core.arrays import Ints, as_weights, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.candidates.embedding_fit import words_learn_better
from steelyard.core.auto.candidates.neighbourhood import neighbours_agree
from steelyard.core.auto.trainer import AutoTransfer
from steelyard.core.features.encoded import Encoded, source_table
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.matrix import Features
from steelyard.core.features.text.budget import EmbeddingBudget, words_alone
from steelyard.core.features.text.embedding import Embedding
from steelyard.core.features.text.encoder_files import chosen_name
from steelyard.core.sample import Sample
from steelyard.core.screen.review import Review
from steelyard.core.tables.typing.field import Field
from steelyard.core.threads import threads_for
from steelyard.core.transfer.base import Trainer


def encode_for(method: Trainer, review: Review, labels: Labels, seconds: float | None) -> Encoded:
    texts, rng = (
        [field for field in review.fields if field.type == "text"],
        np.random.default_rng(method.seed),
    )
    if not (texts and chosen_name()):
        return Encoded.of(review, None)
    if _are_long_and_topical(review, texts, labels, rng):
        why = "the texts are long and their labels follow their vocabulary, so an embedding would add little"
        review.tables.notices.append(words_alone([field.name for field in texts], why))
        return Encoded.of(review, None)

    # Only `auto` can use rows with an embedding beside rows without one.
    needed = ~np.isnan(labels.target) if isinstance(method, AutoTransfer) else None
    data = Encoded.of(review, EmbeddingBudget(seconds, needed))
    if not (names := [block.name for block in data.encoder.blocks if isinstance(block, Embedding)]):
        return data
    source = data.source.features.take(labels.source_rows)
    with threads_for():
        if not words_learn_better(_sample(source, labels, labels.source_rows), source.layout, rng):
            return data
    others = [notice for notice in review.tables.notices if notice.code != "text_sampled"]
    why = "they predicted the source's labels better than the sentence embedding did"
    review.tables.notices = [*others, words_alone(names, why)]
    return data.without_embeddings()


def _are_long_and_topical(
    review: Review, texts: list[Field], labels: Labels, rng: np.random.Generator
) -> bool:
    """Such texts share enough words across domains, and the encoder would read only their starts."""
    rows = subsample(labels.source_rows, priors.AGREEMENT_ROWS, rng)
    table = source_table(review, texts).take(rows)
    sizes = sum(pc.binary_length(column).fill_null(0).to_numpy() for column in table.data.columns)
    if not labels.label.classes or np.median(sizes) < priors.LONG_TEXT:
        return False
    encoder = Encoder.fit([table], texts)
    terms = Features(encoder.transform(table), encoder.layout)
    return neighbours_agree(_sample(terms, labels, rows), terms.layout, rng)


def _sample(source: Features, labels: Labels, rows: Ints) -> Sample:
    classes = len(labels.label.classes)
    y = labels.source[rows].astype(np.intp if classes else np.float64)
    return Sample(source.X, y, as_weights(source.weight, "sample_weight", len(y)), classes, source.units)
