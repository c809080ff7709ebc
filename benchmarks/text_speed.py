"""What sentence embeddings cost: a job on many texts, and a text model's predictions. About two minutes."""

import argparse
import os
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import steelyard
from benchmarks.common import data_folder, print_table
from steelyard.core.features.text.download import DEFAULT, SETTING, load_encoder


def tables(rows, target_rows=2000):
    """The source's sentences are used again with a number after them, so that every text is distinct."""
    every = pq.read_table(data_folder() / "sentences" / "sentences.parquet").to_pylist()
    source = [row for row in every if row["site"] != "products" and abs(row["rating"]) >= 0.5]
    drawn = [source[at] for at in np.resize(np.random.default_rng(0).permutation(len(source)), rows)]
    texts = [f"{row['text']} {at // len(source)}" for at, row in enumerate(drawn)]
    target = [row["text"] for row in every if row["site"] == "products"][:target_rows]
    return pa.table({"text": texts, "label": [row["rating"] > 0 for row in drawn]}), pa.table(
        {"text": target}
    )


def measure(encoder, source, target, clock):
    def seconds(call):
        start = clock()
        result = call()
        return clock() - start, result

    os.environ[SETTING] = encoder
    job, model = seconds(lambda: steelyard.train(source, target, label="label"))
    rows = target.to_pylist()[:300]
    singly = seconds(lambda: [model.predict([row]) for row in rows])[0]
    return [job, round(len(rows) / singly), round(len(target) / seconds(lambda: model.predict(target))[0])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000, help="of the source")
    parser.add_argument("--cpu", action="store_true", help="count the process's CPU seconds, not the clock's")
    given = parser.parse_args()
    load_encoder(DEFAULT, np.inf)  # so that no download is timed
    pair, clock = tables(given.rows), time.process_time if given.cpu else time.perf_counter
    print_table(
        ["Text as", "Job, seconds", "One-row predictions a second", "Rows a second in bulk"],
        (
            [name, *measure(e, *pair, clock)]
            for name, e in [("Words", "none"), ("Words and embedding", DEFAULT)]
        ),
    )
