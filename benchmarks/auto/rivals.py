"""The loss of `auto` with 50 labels beside ADAPT's and skada's best, each over the best plain model's."""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.auto.accuracy import auto_loss, best_plain
from benchmarks.common import geometric_mean, print_table, run_peer, saved
from benchmarks.pairs import TABLES, TEXTS, indexed, load
from benchmarks.plain_models import encoded, loss

LABELS, DRAWS = 50, 2


def measure_peers(name):
    """Every peer method's mean loss."""
    (source, target), draws = encoded(name), [load(name).split(LABELS, repeat) for repeat in range(DRAWS)]
    arrays = {"ys": source.y, "yt": target.y}
    for key, X in ("Xs", source.X), ("Xt", target.X):
        parts = ("data", "indices", "indptr", "shape")
        arrays |= {f"{key}/{part}": getattr(X, part) for part in parts} if sparse.issparse(X) else {key: X}
    arrays |= {f"labelled/{repeat}": known for repeat, (known, _) in enumerate(draws)}
    losses = defaultdict(list)
    for key, output in run_peer("auto_rivals.py", arrays, classes=int(source.n_classes)).items():
        which, method = key.split("|")
        for _, rest in draws if which == "any" else [draws[int(which)]]:
            losses[method].append(loss(output[rest], target.take(rest)))
    return {method: float(np.mean(values)) for method, values in losses.items()}


def row(name):
    theirs, best = saved("auto_peers", name, partial(measure_peers, name)), best_plain(name, LABELS, DRAWS)[1]
    own = [[value for key, value in theirs.items() if key.startswith(peer)] for peer in ("ADAPT", "skada")]
    winner = min(theirs, key=theirs.get).replace("Adapter", "")
    return [
        name,
        winner,
        auto_loss(name, LABELS, DRAWS) / best,
        *(min(each) / best if each else "-" for each in own),
    ]


if __name__ == "__main__":
    tables = [row(name) for name in TABLES if name not in indexed()]
    mean = [
        "**Geometric mean, tables**",
        "",
        *(geometric_mean([each[k] for each in tables]) for k in (2, 3, 4)),
    ]
    print_table(
        ["Pair", "Best peer method", "auto", "ADAPT's best", "skada's best"],
        [*tables, mean, *map(row, TEXTS)],
    )
