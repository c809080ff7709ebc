"""Error against a known density ratio, beside ADAPT and skada.

    python -m benchmarks.weights.accuracy [--cache FOLDER | --large]

The peers take most of the time; with `--cache` their weights are computed once. `--large` gives
the default weights alone, on 50,000 rows.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.common import print_table, run_peer, timed
from benchmarks.weights.tasks import large_tasks, tasks
from steelyard.core.method import find_method

OURS = ["auto", "classifier", "kmm", "kliep", "ulsif"]
PEERS = ["ADAPT IWC", "ADAPT KLIEP", "ADAPT ULSIF", "ADAPT KMM", "skada Gaussian"]


def peer_weights(suite, file):
    if not file.exists():
        arrays = {
            f"{i}/{side}": getattr(task, side)
            for i, task in enumerate(suite)
            for side in ("source", "target")
        }
        np.savez(file, **run_peer("weights.py", arrays, methods=PEERS))
    return np.load(file)


def errors(held_out, cache):
    """A row for each task. A peer that fails is credited with equal weights."""
    suite, rows = list(tasks(held_out, draw=0)), []
    theirs = peer_weights(suite, cache / f"weights-{'held-out' if held_out else 'tuning'}.npz")
    for i, task in enumerate(suite):
        fits = {name: find_method("weights", name)().fit(task.source, task.target) for name in OURS}
        row = {name: task.error(fit.weights_) for name, fit in fits.items()}
        row |= {peer: np.nan_to_num(task.error(theirs[f"{i}/{peer}"]), nan=1.0) for peer in PEERS}
        rows.append({"family": task.family, "task": task.name, **row})
    return pd.DataFrame(rows)


def show(title, table):
    methods = OURS + PEERS
    means = table[methods].apply(gmean)
    groups = [
        *table.groupby("family", sort=False),
        *table[table.family != "Gaussian"].groupby("task", sort=False),
    ]
    print(f"### {title}\n")
    print_table(
        ["Tasks", "Count", *methods],
        [[name, len(part), *part[methods].apply(gmean)] for name, part in [*groups, ("**All**", table)]],
    )
    best, worst = means[PEERS].idxmin(), table.loc[table.auto.idxmax()]
    print_table(
        [f"auto / best peer ({best})", "auto / best peer of each task", "auto's worst task", "Tasks above 1"],
        [
            [
                means["auto"] / means[best],
                gmean(table.auto / table[PEERS].min(axis=1)),
                f"{worst.auto:.3g} ({worst.family}: {worst.task})",
                int((table.auto > 1 + 1e-9).sum()),
            ]
        ],
    )


def show_large(draws=3):
    rows = []
    for draw in range(draws):
        for task in large_tasks(draw):
            seconds, fit = timed(partial(find_method("weights", "auto")().fit, task.source, task.target), 1)
            rows.append({"family": task.family, "error": task.error(fit.weights_), "seconds": seconds})
    table = pd.DataFrame(rows)
    groups = [*table.groupby("family", sort=False), ("**All**", table)]
    print_table(
        ["Tasks", "Count", "Error", "Worst", "Median seconds"],
        [[name, len(own), gmean(own.error), own.error.max(), own.seconds.median()] for name, own in groups],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--large", action="store_true")
    if parser.parse_args().large:
        sys.exit(show_large())
    with tempfile.TemporaryDirectory() as folder:
        cache = parser.parse_args().cache or Path(folder)
        cache.mkdir(parents=True, exist_ok=True)
        show("Tasks used in development", errors(False, cache))
        show("Tasks kept out of development", errors(True, cache))
