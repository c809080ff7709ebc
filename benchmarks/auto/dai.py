"""The error of `auto` on the seven tasks of Dai et al. (2007), beside their TrAdaBoost(SVM).

As in the paper, the target labels number 1% of the source's. About five minutes on one core.
"""

import argparse
from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks.common import geometric_mean, print_table, saved
from benchmarks.methods import dai_tasks
from benchmarks.plain_models import encoded
from steelyard.core import AutoTransfer
from steelyard.core.features.encoder import Encoder
from steelyard.core.sample import Sample
from steelyard.core.tables.read import read_table


@cache
def load(task):
    if task not in dai_tasks.REUTERS:
        return encoded(task)
    tables = [read_table(dai_tasks.reuters_file(task, domain)) for domain in ("source", "target")]
    labels = [(table.data["label"].to_numpy() > 0).astype(int) for table in tables]
    tables = [replace(table, data=table.data.drop_columns("label"), types={}) for table in tables]
    encoder = Encoder.fit(tables)
    return [Sample(encoder.transform(t), y, np.ones(len(y)), 2) for t, y in zip(tables, labels, strict=True)]


def error(task, repeat):
    source, target = load(task)
    known = dai_tasks.draw(target.y, round(len(source) / 100), repeat)
    labelled, test = target.take(known), target.take(~known)
    model = AutoTransfer(seed=repeat).fit(source.X, source.y, labelled.X, labelled.y, X_unlabelled=test.X)
    return float(np.mean(model.predict(test.X) != test.y))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats, rows = range(parser.parse_args().repeats), []
    for task in dai_tasks.TASKS:
        ours = float(np.mean([saved("auto_dai", f"{task}/{r}", partial(error, task, r)) for r in repeats]))
        paper = dai_tasks.PUBLISHED[task]["TrAdaBoost(SVM)"]
        rows.append([dai_tasks.PAPER_NAME[task], ours, paper, ours / paper])
    mean = ["**Geometric mean** (target: 0.5)", "", "", geometric_mean([row[-1] for row in rows])]
    print_table(["Task", "auto", "TrAdaBoost(SVM)", "Ratio"], [*rows, mean])
