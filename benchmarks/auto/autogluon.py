"""The loss and the time of `auto` beside AutoGluon's, with 50 labels.

AutoGluon has its default preset, and the pooled rows with a column for the domain. Up to a minute a pair.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.auto.accuracy import loss_on, train
from benchmarks.common import HERE, geometric_mean, peer_python, print_table, saved
from benchmarks.pairs import indexed, load
from benchmarks.plain_models import encoded, loss

LABELS = 50


def measure_autogluon(name, limit, cpus):
    pair, (source, target) = load(name), encoded(name)
    known, rest = pair.split(LABELS, 0)
    rows = pa.concat_tables([pair.source.data, pair.target.data]).drop_columns(pair.label)
    rows = rows.append_column("domain", pa.array(["source"] * len(source) + ["target"] * len(target)))
    labelled = rows.append_column(pair.label, pa.array(np.r_[source.y, target.y]))
    options = {"label": pair.label, "classes": source.n_classes, "limit": limit, "cpus": cpus}
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(
            labelled.take(np.r_[: len(source), len(source) + known]), Path(folder, "train.parquet")
        )
        pq.write_table(rows.take(len(source) + rest), Path(folder, "test.parquet"))
        script = HERE / "peers" / "gluon.py"
        subprocess.run([peer_python("autogluon"), script, folder, json.dumps(options)], check=True)
        with np.load(Path(folder, "out.npz")) as made:
            times = {clock: float(made[clock]) for clock in ("wall", "cpu")}
            return {"loss": loss(made["output"], target.take(rest)), **times}


def measure_auto(name):
    wall, cpu = time.perf_counter(), time.process_time()
    model = train(name, LABELS, 0)
    times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    return {"loss": loss_on(model, name, load(name).split(LABELS, 0)[1]), **times}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", default=list(indexed()))
    parser.add_argument("--unlimited", action="store_true", help="no time limit and one core; CPU seconds")
    options, rows = parser.parse_args(), []
    limit, cpus, clock = (None, 1, "cpu") if options.unlimited else (60, os.cpu_count(), "wall")
    train("lodging", LABELS, 0)  # Neither side is timed on its imports.
    for name in options.pairs:
        theirs = saved("auto_autogluon", f"{name}/{limit}", partial(measure_autogluon, name, limit, cpus))
        ours = measure_auto(name)
        rows.append([name, ours[clock], theirs[clock], *(ours[key] / theirs[key] for key in (clock, "loss"))])
    mean = ["**Geometric mean**", *(geometric_mean([row[k] for row in rows]) for k in range(1, 5))]
    print_table(["Pair", "auto, s", "AutoGluon, s", "Time ratio", "Loss ratio"], [*rows, mean])
    print("Targets: 0.2 of the time, and 0.9 of the loss.")


if __name__ == "__main__":
    main()
