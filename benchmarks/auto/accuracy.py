"""The loss of `auto` on every pair, over that of the best plain model picked in hindsight.

Target rows that are not drawn for labelling are given unlabelled, and scored. About twenty minutes on one
core; finished fits are kept in benchmarks/results, so delete that folder after a change.
"""

import argparse
from functools import partial

import numpy as np

import steelyard
from benchmarks.common import geometric_mean, print_table, saved
from benchmarks.pairs import HELD_OUT, TABLES, TEXTS, TUNED_ON, indexed, load
from benchmarks.plain_models import encoded, loss, plain_losses

DRAWS = {0: 1, 10: 2, 50: 4, 200: 2}


def train(name, labels, repeat):
    pair = load(name)
    target = pair.draw(labels, repeat)[0]
    return steelyard.train(pair.source, target, label=pair.label, task=pair.task, seed=repeat)


def loss_on(model, name, rows):
    answer = model.predict(load(name).target.take(rows))
    output = answer.output[:, np.argsort(answer.classes)] if answer.classes else answer.output
    return loss(output, encoded(name)[1].take(rows))


def measure_auto(name, labels, repeat):
    return loss_on(train(name, labels, repeat), name, load(name).split(labels, repeat)[1])


def _runs(store, measure, name, labels, draws):
    return [saved(store, f"{name}/{labels}/{r}", partial(measure, name, labels, r)) for r in range(draws)]


def auto_loss(name, labels, draws):
    return np.mean(_runs("auto_accuracy", measure_auto, name, labels, draws))


def best_plain(name, labels, draws):
    """The name and the loss of the plain model that is best on average."""
    runs = _runs("auto_plain", plain_losses, name, labels, draws)
    means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    best = min(means, key=means.get)
    return best.split("/")[0], means[best]


def ceiling(name):
    """Given two thirds of the target's labels, over the best plain model with 50. Both scored on the rest."""
    labels = 2 * load(name).target.rows // 3
    rest = load(name).split(labels, 0)[1]
    plain = saved("auto_plain", f"{name}/ceiling", partial(plain_losses, name, 50, 0, rest))
    return auto_loss(name, labels, 1) / min(plain.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", default=TABLES + TEXTS)
    parser.add_argument("--labels", type=int, nargs="+", choices=DRAWS, default=list(DRAWS))
    parser.add_argument("--ceiling", action="store_true", help="add a column for two thirds of the labels")
    options, ratios = parser.parse_args(), {}
    for name in options.pairs:
        ratios[name] = [
            auto_loss(name, n, DRAWS[n]) / best_plain(name, n, DRAWS[n])[1] for n in options.labels
        ]
        ratios[name] += [ceiling(name)] if options.ceiling else []
    rows = [[name, best_plain(name, 50, DRAWS[50])[0], *own] for name, own in ratios.items()]
    groups = {"tuned on": TUNED_ON, "held out": HELD_OUT, "the 18 R tables": indexed(), "all tables": TABLES}
    for title, names in (groups | {"text": TEXTS}).items():
        if own := [ratios[name] for name in names if name in ratios]:
            rows.append([f"**Geometric mean, {title}**", "", *map(geometric_mean, np.transpose(own))])
    header = ["Pair", "Best plain, 50 labels", *(f"{count} labels" for count in options.labels)]
    print_table(header + ["Ceiling"] * options.ceiling, rows)
    print("Targets on tables: 0.97 with no labels; with 50, a mean of 0.85 and no pair above 1.05.")


if __name__ == "__main__":
    main()
