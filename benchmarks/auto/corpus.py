"""`auto` on the corpus, with 50 labels and with none: its loss, and whether what it reports is true.

About six minutes on one core. Finished fits are kept in benchmarks/results, so delete auto_corpus.jsonl
there after a change.
"""

import json
import subprocess
import time
from functools import partial

import numpy as np

import steelyard
from benchmarks import claims, corpus
from benchmarks.common import HERE, geometric_mean, peer_python, print_table, saved
from steelyard.core.selection.metrics import METRICS

LABELS, LEVEL = 50, 0.9


def plain_losses(name):
    """Of each plain model, with no labels and with them."""
    pair = corpus.load(name)
    draws = json.dumps([[], pair.split(LABELS, 0)[0].tolist()])
    script = [peer_python("lightgbm"), HERE / "peers" / "six_plain.py"]
    return json.loads(subprocess.check_output([*script, corpus.path(name), pair.label, pair.task, draws]))


def measure(name, labels):
    pair = corpus.load(name)
    (known, rest), started = pair.split(labels, 0), time.process_time()
    model = steelyard.train(pair.source, pair.labelled_at(known), label=pair.label, task=pair.task)
    cpu, transfer, rows = time.process_time() - started, model.report["transfer"], pair.target.take(rest)
    answer, y = model.predict(rows, interval=LEVEL), model.label.encode(rows)
    if answer.classes:
        inside = answer.in_set[np.arange(len(y)), y := y.astype(int)]
    else:
        inside = (answer.lower <= y) & (y <= answer.upper)
    return {
        "loss": corpus.loss(model, pair, rest),
        "cpu": cpu,
        "truth": METRICS[transfer["metric"]].score(y, answer.output, np.ones(len(y))).value,
        "interval": transfer["model"]["interval"],
        "covered": float(inside.mean()),
    }


def measured(name, labels):
    return saved("auto_corpus", f"{name}/{labels}", partial(measure, name, labels))


def mean_ratio(ratios):
    """Clipped, so that no one pair decides it."""
    return geometric_mean(np.clip(ratios, 0.5, 2))


def figures(names, labels):
    runs = [measured(name, labels) for name in names]
    plain = [saved("six_plain", name, partial(plain_losses, name))[bool(labels)] for name in names]
    ratios = np.array([run["loss"] / min(own.values()) for run, own in zip(runs, plain, strict=True)])
    scored = [run for run in runs if run["interval"]]
    return {
        "Loss over the best plain model's": mean_ratio(ratios),
        "Pairs above 1.25": int(np.sum(ratios > 1.25)),
        "Pairs with a score": len(scored),
        "Its interval holds": claims.of(claims.holds(run["interval"], run["truth"]) for run in scored),
        "Median ratio of its ends": np.median([np.divide(*run["interval"][::-1]) for run in scored]),
        f"{LEVEL:.0%} prediction intervals cover": np.mean([run["covered"] for run in runs]),
    }


if __name__ == "__main__":
    for labels in LABELS, 0:
        columns = [figures(names, labels) for names in corpus.HALVES.values()]
        rows = [[key, *(column[key] for column in columns)] for key in columns[0]]
        print_table([f"{labels} labels", *corpus.HALVES], rows)
