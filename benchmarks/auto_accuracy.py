"""The loss of `auto` on twelve pairs, over that of the best plain model picked in hindsight.

Target rows that are not drawn for labelling are given unlabelled, and scored. About ten minutes on one
core; finished rows are kept in benchmarks/results, so delete that folder after a change.
"""

import argparse
from collections import defaultdict
from functools import cache, partial

import numpy as np
from scipy import sparse

from benchmarks.auto_pairs import HELD_OUT, TUNED_ON, geometric_mean, load, loss, plain_outputs, saved
from benchmarks.common import print_table, run_peer
from steelyard.core import AutoTransfer
from steelyard.core.sample import pool

DRAWS = {0: 1, 10: 4, 50: 10, 200: 3}
SLOW_DRAWS = {0: 1, 10: 1, 50: 3, 200: 1}
"""For Adult and the newsgroups, whose fits take ten times as long."""
PEER_DRAWS = 2


def draw(pair, labels, repeat):
    """The labelled rows, and the rest."""
    return np.split(np.random.default_rng([labels, repeat, 1]).permutation(len(pair.target)), [labels])


def measure_auto(name, labels, repeat):
    pair = load(name)
    source, (labelled, test) = pair.source, map(pair.target.take, draw(pair, labels, repeat))
    model = AutoTransfer(task="classification" if source.n_classes else "regression", seed=repeat)
    model.fit(source.X, source.y, labelled.X, labelled.y, X_unlabelled=test.X)
    return loss(model.predictor_.predict(test.X), test)


def measure_plain(name, labels, repeat):
    pair = load(name)
    known, rest = draw(pair, labels, repeat)
    labelled, test = pair.target.take(known), pair.target.take(rest)
    outputs = {"source": {kind: output[rest] for kind, output in source_outputs(name).items()}}
    if labels:
        outputs["target"] = plain_outputs(labelled, test.X)
        outputs["pooled"] = plain_outputs(pool([pair.source, labelled]), test.X)
    return {f"{rows} {kind}": loss(each, test) for rows in outputs for kind, each in outputs[rows].items()}


@cache
def source_outputs(name):
    return plain_outputs(load(name).source, load(name).target.X)


def measure_peers(name):
    """For each number of labels, every peer method's mean loss over the first draws."""
    pair = load(name)
    arrays = {"ys": pair.source.y, "yt": pair.target.y}
    for key, X in ("Xs", pair.source.X), ("Xt", pair.target.X):
        parts = ("data", "indices", "indptr", "shape")
        arrays |= {f"{key}/{part}": getattr(X, part) for part in parts} if sparse.issparse(X) else {key: X}
    arrays |= {f"labelled/{repeat}": draw(pair, 50, repeat)[0] for repeat in range(PEER_DRAWS)}
    losses = defaultdict(list)
    for key, output in run_peer("auto_rivals.py", arrays, classes=int(pair.source.n_classes)).items():
        which, method = key.split("|")
        for repeat in range(PEER_DRAWS) if which == "any" else [int(which)]:
            rest = draw(pair, 50, repeat)[1]
            losses[method].append(loss(output[rest], pair.target.take(rest)))
    return {method: float(np.mean(values)) for method, values in losses.items()}


def mean_losses(name, labels, draws):
    """The loss of `auto`, and the name and loss of the plain model that is best on average."""

    def runs(store, measure):
        return [saved(store, f"{name}/{labels}/{r}", partial(measure, name, labels, r)) for r in range(draws)]

    plain = runs("auto_plain", measure_plain)
    means = {key: np.mean([run[key] for run in plain]) for key in plain[0]}
    best = min(means, key=means.get)
    return np.mean(runs("auto_accuracy", measure_auto)), best.split("/")[0], means[best]


def summary(rows, width):
    """Geometric means of the last `width` columns, over the pairs that have a figure."""
    groups = {"tuned on": TUNED_ON, "held out": HELD_OUT, "all": TUNED_ON + HELD_OUT}
    groups["all but text"] = [name for name in groups["all"] if not name.startswith("newsgroups")]
    return [
        [f"**Geometric mean, {label}**", *[""] * (len(rows[0]) - width - 1)]
        + [
            geometric_mean([row[k] for row in rows if row[0] in names and row[k] != "-"])
            for k in range(-width, 0)
        ]
        for label, names in groups.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true", help="leave out ADAPT and skada")
    no_peers, pairs, rows = parser.parse_args().no_peers, TUNED_ON + HELD_OUT, []
    for name in pairs:
        counts = SLOW_DRAWS if name.startswith(("Adult", "newsgroups")) else DRAWS
        results = {labels: mean_losses(name, labels, draws) for labels, draws in counts.items()}
        rows.append([name, results[50][1], *(ours / best for ours, _, best in results.values())])
    header = ["Pair", "Best plain, 50 labels", *(f"{labels} labels" for labels in DRAWS)]
    print_table(header, rows + summary(rows, len(DRAWS)))
    print(f"Worst pair with 50 labels: {max(row[-2] for row in rows):.3f}. Targets: mean 0.9, worst 1.05.\n")
    if no_peers:
        return

    rows = []
    for name in pairs:
        ours, _, best = mean_losses(name, 50, PEER_DRAWS)
        theirs = saved("auto_peers", name, partial(measure_peers, name))
        own = [{k: v for k, v in theirs.items() if k.startswith(peer)} for peer in ("ADAPT", "skada")]
        winner = min(theirs, key=theirs.get).replace("Adapter", "")
        rows.append(
            [name, winner, ours / best, *(min(each.values()) / best if each else "-" for each in own)]
        )
    print_table(["Pair", "Best peer method", "auto", "ADAPT's best", "skada's best"], rows + summary(rows, 3))


if __name__ == "__main__":
    main()
