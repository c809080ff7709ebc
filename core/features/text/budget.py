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
from steelyard.core.features.text.download import SETTING, chosen_name, load_encoder
from steelyard.core.features.text.embedding import Embedding, first_embedded, left_out_rows
from steelyard.core.features.text.sentence_encoder import TextEncoder
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table

TOKENS, BYTES_PER_TOKEN = (450_000, 1_200_000), 12
"""The budget. Within these limits it grows with the texts' size, as the rest of the job's time does."""
TOKENS_PER_SECOND, DOWNLOAD_SHARE = 5000, 0.25
"""Under a time limit, so that embedding and downloading each take about a quarter of it at most."""
FEWEST_SAMPLED_ROWS = 500
MOST_UNKNOWN, CHECKED_TEXTS = 0.25, 100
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
    try:
        with progress.span(0, 0.2):
            encoder = load_encoder(chosen, DOWNLOAD_SHARE * (effort.seconds or math.inf))
        width = encoder.embed(["a"]).shape[1]
    except InputError as error:
        if error.code == "time_limit":
            raise
        why = f"the text encoder {chosen!r} could not be had. {str(error).rstrip('.')}"
        return [], [words_alone(names, f"{why}. {SETTING} may name a folder, or be `none`")]

    foreign = [name for name in names if encoder.unknown_share(_some(columns[name])) > MOST_UNKNOWN]
    notices = [words_alone(foreign, f"{encoder.name} does not know the script")] if foreign else []
    if not (names := [name for name in names if name not in foreign]):
        return [], notices
    known, said = _embed_within(effort, columns.select(names), tables[-1].rows, encoder)
    blocks = [] if known is None else [Embedding(name, encoder, width, known) for name in names]
    return blocks, notices + said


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


def _some(column: pa.ChunkedArray) -> list[str]:
    filled = np.flatnonzero(column.is_valid())
    return list(column.take(filled[:: 1 + len(filled) // CHECKED_TEXTS]).to_pylist())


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
