"""A train job's rows, with the texts' sentence embeddings unless the source's labels speak against them."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from steelyard.core.align.aligned import Labels
from steelyard.core.arrays import Ints, as_weights, subsample
from steelyard.core.auto.blend import as_columns, clearly_worse
from steelyard.core.auto.candidates.neighbourhood import AGREEMENT_ROWS, neighbours_agree
from steelyard.core.auto.candidates.source_embedded import EMBEDDED_COSTS
from steelyard.core.auto.source.validation import Validation
from steelyard.core.auto.source.views import View
from steelyard.core.errors import Notice
from steelyard.core.features.encoded import Encoded, part_table, source_table
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.layout import Layout
from steelyard.core.features.matrix import Features
from steelyard.core.features.text.budget import EmbeddingBudget, words_alone
from steelyard.core.features.text.download import chosen_name, is_english
from steelyard.core.features.text.embedding import Embedding, embedded, embeddings_of, first_embedded
from steelyard.core.features.text.languages import share_words, some_texts
from steelyard.core.sample import Sample
from steelyard.core.screen.review import Review
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.tables.names import listed
from steelyard.core.tables.typing.field import Field
from steelyard.core.threads import threads_for
from steelyard.core.transfer.base import Trainer

LONG_TEXT = 600  # bytes, about what the encoder reads
LEAST_GAIN = 0.8  # the share of the terms' gain over guessing that the embedding must reach
OF_THE_EMBEDDING = "text_sampled", "text_multilingual"


def encode_for(method: Trainer, review: Review, labels: Labels, seconds: float | None) -> Encoded:
    texts, rng = (
        [field for field in review.fields if field.is_prose],
        np.random.default_rng(method.seed),
    )
    if not (texts and chosen_name()):
        return Encoded.of(review, None)
    # The source's labels can speak for the words only if the target has the same ones.
    unshared = [field.name for field in texts if not _shares_words(review, field)]
    if not unshared and _are_long_and_topical(review, texts, labels, rng):
        why = "the texts are long and their labels follow their vocabulary, so an embedding would add little"
        review.tables.notices.append(words_alone([field.name for field in texts], why))
        return Encoded.of(review, None)

    needed = ~np.isnan(labels.target) if method.takes_partial_embeddings else None
    data = Encoded.of(review, EmbeddingBudget(seconds, needed))
    blocks = [block for block in data.encoder.blocks if isinstance(block, Embedding)]
    names = [block.name for block in blocks]
    if lost := [name for name in unshared if name not in names]:
        message = (
            f"Many of the target's texts in {listed(lost)} share hardly a word with the source's, as in "
            "another language. Without an embedding, little carries over to them."
        )
        review.tables.notices.append(Notice("text_language", message, lost))
    if not blocks or (unshared and not is_english(blocks[0].encoder)):
        return data
    source = data.source.features.take(labels.source_rows)
    with threads_for():
        if not _words_learn_better(_sample(source, labels, labels.source_rows), source.layout, rng):
            return data
    others = [notice for notice in review.tables.notices if notice.code not in OF_THE_EMBEDDING]
    why = "they predicted the source's labels better than the sentence embedding did"
    review.tables.notices = [*others, words_alone(names, why)]
    return data.without_embeddings()


def _shares_words(review: Review, field: Field) -> bool:
    sides = source_table(review, [field]), part_table(review.tables.parts[-1], [field])
    return share_words(*(some_texts(side.data[field.name]) for side in sides))


def _words_learn_better(source: Sample, layout: Layout, rng: np.random.Generator) -> bool:
    """Whether the terms do far better on a few hundred rows, as in a language that the encoder lacks.

    With many rows terms can win by learning the source's own vocabulary, which says little about the target.
    With few, each has only what it knew beforehand, as it will have there.
    """
    first, some = first_embedded(layout), source.take(source.weight > 0)
    if first == layout.dense_width:
        return False
    some = some.take(embedded(some.X, layout)).at_most(max(600, 20 * some.n_classes), rng)
    validation = Validation.of(some, UnitFolds(), rng)
    terms, embedding = (
        validation.best_linear(replace(some, X=X), EMBEDDED_COSTS, View()).losses
        for X in (some.X[:, layout.dense_width : first], embeddings_of(some.X, layout))
    )
    judges, usual = validation.judges, np.average(as_columns(some), axis=0, weights=some.weight)
    guessing = validation.losses(
        np.tile(usual, (len(judges), 1)) if some.n_classes else np.repeat(usual, len(judges))
    )
    by_terms, by_embedding = ((guessing - losses) @ judges.weight for losses in (terms, embedding))
    return clearly_worse(guessing, terms, judges) and bool(by_embedding < LEAST_GAIN * by_terms)


def _are_long_and_topical(
    review: Review, texts: list[Field], labels: Labels, rng: np.random.Generator
) -> bool:
    """Such texts share enough words across domains, and the encoder would read only their starts."""
    rows = subsample(labels.source_rows, AGREEMENT_ROWS, rng)
    table = source_table(review, texts).take(rows)
    sizes = sum(pc.binary_length(column).fill_null(0).to_numpy() for column in table.data.columns)
    if not labels.label.classes or np.median(sizes) < LONG_TEXT:
        return False
    encoder = Encoder.fit([table], texts)
    terms = Features(encoder.transform(table), encoder.layout)
    return neighbours_agree(_sample(terms, labels, rows), terms.layout, rng)


def _sample(source: Features, labels: Labels, rows: Ints) -> Sample:
    classes = len(labels.label.classes)
    y = labels.source[rows].astype(np.intp if classes else np.float64)
    return Sample(source.X, y, as_weights(source.weight, "sample_weight", len(y)), classes, source.units)
