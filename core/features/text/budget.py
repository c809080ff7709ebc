"""Which of a job's texts get a sentence embedding, within what the job can afford."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.matrix import Features
from steelyard.core.features.text.download import (
    MULTILINGUAL,
    SETTING,
    chosen_name,
    is_english,
    is_named,
    load_encoder,
)
from steelyard.core.features.text.embedding import Embedding, first_embedded, left_out_rows
from steelyard.core.features.text.languages import are_foreign, some_texts
from steelyard.core.features.text.sentence_encoder import TextEncoder
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table

TOKENS, BYTES_PER_TOKEN = (450_000, 1_200_000), 12
"""The budget. Within these limits it grows with the texts' size, as the rest of the job's time does."""
TOKENS_PER_SECOND, DOWNLOAD_SHARE = 5000, 0.25
"""Under a time limit, so that embedding and downloading each take about a quarter of it at most."""
FEWEST_SAMPLED_ROWS = 500
MOST_UNKNOWN = 0.25
BATCH = 256


@dataclass(frozen=True)
class EmbeddingBudget:
    seconds: float | None = None
    """The job's time limit."""
    needed: NDArray[np.bool_] | None = None
    """The target rows that must be embedded, if the method can do with a sample of all the others."""


def embed_texts(tables: Sequence[Table], effort: EmbeddingBudget) -> tuple[list[Embedding], list[Notice]]:
    """Blocks that know the embeddings of these tables' texts. The last table is the target."""
    names = [name for name, kind in tables[0].types.items() if kind == "text"]
    if not names or (chosen := chosen_name()) is None:
        return [], []
    columns = pa.concat_tables(table.data.select(names) for table in tables)
    with progress.span(0, 0.1):
        encoder = _loaded(chosen, effort)
    if isinstance(encoder, str):
        return [], [words_alone(names, f"{encoder}. {SETTING} may name a folder, or be `none`")]
    with progress.span(0.1, 0.2):
        encoder, notices = _for_their_language(encoder, tables, names, effort)

    unread = [name for name in names if encoder.unknown_share(some_texts(columns[name])) > MOST_UNKNOWN]
    notices += [words_alone(unread, f"{encoder.name} does not know the script")] if unread else []
    if not (names := [name for name in names if name not in unread]):
        return [], notices
    known, said = _embed_within(effort, columns.select(names), tables[-1].rows, encoder)
    width = encoder.embed(["a"]).shape[1]
    blocks = [] if known is None else [Embedding(name, encoder, width, known) for name in names]
    return blocks, notices + said


def _loaded(name: str, effort: EmbeddingBudget) -> TextEncoder | str:
    """An encoder that runs, or else why there is none."""
    try:
        encoder = load_encoder(name, DOWNLOAD_SHARE * (effort.seconds or math.inf))
        encoder.embed(["a"])
    except InputError as error:
        if error.code == "time_limit":
            raise
        return f"the text encoder {name!r} could not be had. {str(error).rstrip('.')}"
    return encoder


def _for_their_language(
    encoder: TextEncoder, tables: Sequence[Table], names: list[str], effort: EmbeddingBudget
) -> tuple[TextEncoder, list[Notice]]:
    """One encoder serves all the columns, so that a model holds only one."""
    foreign = [
        name
        for name in names
        if is_english(encoder)
        and any(are_foreign(some_texts(table.data[name]), encoder.pieces) for table in tables)
    ]
    if not foreign:
        return encoder, []
    found = f"Some texts of {listed(foreign)} seem to be in a language other than English"
    other = f"{encoder.name} knows only English" if is_named() else _loaded(MULTILINGUAL, effort)
    if isinstance(other, TextEncoder):
        message = f"{found}, so the multilingual encoder {other.name} was chosen."
        return other, [Notice("text_multilingual", message, foreign)]
    advice = f"Their meaning will hardly carry over until {SETTING} names a multilingual encoder"
    return encoder, [Notice("text_language", f"{found}, and {other}. {advice}, or its folder.", foreign)]


def _embed_within(
    effort: EmbeddingBudget, readable: pa.Table, target_rows: int, encoder: TextEncoder
) -> tuple[dict[str, Floats] | None, list[Notice]]:
    """The embedding of each text that can be afforded, or None if those would be too few."""
    names, seconds = readable.column_names, effort.seconds or math.inf
    order, needed = _order(readable.num_rows - target_rows, target_rows, effort.needed)
    texts, rows = _affordable(readable, order, encoder, _budget(readable, seconds))
    if rows < min(needed + FEWEST_SAMPLED_ROWS, len(order)):
        limit = "the time limit" if effort.seconds else "this method, which would need them all"
        return None, [words_alone(names, f"the texts are too many to embed for {limit}")]
    with progress.span(0.2, 1):
        known = dict(zip(texts, _embedded(texts, encoder), strict=True))
    message = (
        f"To save time, {rows:,} of the {len(order):,} rows were embedded. All of them gave their words."
    )
    return known, [Notice("text_sampled", message, names)] if rows < len(order) else []


def comparable(source: Features, target: Features) -> tuple[Features, Features]:
    """Without the embeddings if only a sample has them, since being sampled would look like a shift."""
    if not any(left_out_rows(side.X, side.layout).any() for side in (source, target)):
        return source, target

    def blanked(side: Features) -> Features:
        kept = side.X[:, : first_embedded(side.layout)]
        return replace(side, X=sparse.csr_array((kept.data, kept.indices, kept.indptr), side.X.shape))

    return blanked(source), blanked(target)


def words_alone(names: list[str], why: str) -> Notice:
    return Notice("text_not_embedded", f"Only the words of {listed(names)} were used: {why}.", names)


def _budget(texts: pa.Table, seconds: float) -> float:
    size = sum(pc.sum(pc.binary_length(column)).as_py() or 0 for column in texts.columns)
    return min(float(np.clip(size / BYTES_PER_TOKEN, *TOKENS)), TOKENS_PER_SECOND * seconds)


def _order(source_rows: int, target_rows: int, needed: NDArray[np.bool_] | None) -> tuple[Ints, int]:
    """The rows that are needed, and how many they are; then random ones, two of the source's to one."""
    rng = np.random.default_rng(0)
    turn = np.r_[rng.permutation(source_rows) + 1, 2 * rng.permutation(target_rows) + 1]
    turn[slice(None) if needed is None else source_rows + np.flatnonzero(needed)] = 0
    return np.argsort(turn, kind="stable"), int(np.count_nonzero(turn == 0))


def _affordable(table: pa.Table, order: Ints, encoder: TextEncoder, tokens: float) -> tuple[list[str], int]:
    """The distinct texts of as many rows as the tokens pay for, and the number of those rows."""
    texts: dict[str, None] = {}
    for start in range(0, len(order), 16 * BATCH):
        progress.report(0.2, "embedding the texts")
        for rows, row in enumerate(table.take(order[start : start + 16 * BATCH]).to_pylist(), start):
            new = dict.fromkeys(text for text in row.values() if text and text not in texts)
            if (tokens := tokens - sum(map(encoder.token_count, new))) < 0:
                return list(texts), rows
            texts |= new
    return list(texts), len(order)


def _embedded(texts: list[str], encoder: TextEncoder) -> Iterator[Floats]:
    for start in range(0, len(texts), BATCH):
        progress.report(start / len(texts), "embedding the texts")
        yield from encoder.embed(texts[start : start + BATCH])
