"""The loss and the time of `auto` beside AutoGluon's, with 50 labels, on every third pair of the corpus.

AutoGluon has its default preset, and the pooled rows with a column for the domain. Each side has one core,
and the times are CPU seconds of the fit. About ten minutes.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import corpus
from benchmarks.auto.corpus import LABELS, mean_ratio, measured
from benchmarks.common import HERE, geometric_mean, peer_python, print_table, saved

PAIRS = corpus.NAMES[::3]


def measure_autogluon(name):
    pair, rows = corpus.load(name), pq.read_table(corpus.path(name))
    in_target = rows["domain"].to_numpy() == "target"
    known, rest = (np.flatnonzero(in_target)[part] for part in pair.split(LABELS, 0))
    y, classes = rows[pair.label].to_numpy(), ()
    if pair.task == "classification":
        classes, y = np.unique(y, return_inverse=True)
    rows = rows.drop_columns(pair.label)
    labelled = rows.append_column(pair.label, pa.array(y)).take(np.r_[np.flatnonzero(~in_target), known])
    options = {"label": pair.label, "classes": len(classes), "limit": None, "cpus": 1}
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(labelled, Path(folder, "train.parquet"))
        pq.write_table(rows.take(rest), Path(folder, "test.parquet"))
        script = HERE / "peers" / "gluon.py"
        subprocess.run([peer_python("autogluon"), script, folder, json.dumps(options)], check=True)
        with np.load(Path(folder, "out.npz")) as made:
            truth = np.eye(len(classes))[y[rest]] if len(classes) else y[rest]
            return {"loss": np.square(made["output"] - truth).sum() / len(rest), "cpu": float(made["cpu"])}


def theirs(name):
    return saved("auto_autogluon", name, partial(measure_autogluon, name))


def main():
    rows = []
    for title, names in corpus.HALVES.items():
        both = [(measured(name, LABELS), theirs(name)) for name in PAIRS if name in names]
        losses, times = ([ours[key] / other[key] for ours, other in both] for key in ("loss", "cpu"))
        wins = sum(each < 1 for each in losses)
        rows.append([title, len(both), mean_ratio(losses), wins, geometric_mean(times)])
    print_table(["Pairs", "Count", "Loss ratio", "`auto` is ahead on", "Time ratio"], rows)


if __name__ == "__main__":
    main()
