"""Suggested rows beside random ones: the model that their labels give, and how true its score is."""

import argparse

import numpy as np

import steelyard
from benchmarks.common import print_table
from benchmarks.pairs import indexed, load
from steelyard.core.selection.metrics import row_losses
from steelyard.core.tasks.suggest import coordinates, spread_draw

LABELS, SOURCE_ROWS, CHEAP_DRAWS = 50, 2000, 300


def train(pair, known):
    fields = {
        "label": pair.label,
        "task": pair.task,
        "metric": "mse" if pair.task == "regression" else "brier",
    }
    model = steelyard.train(pair.source.slice(0, SOURCE_ROWS), pair.labelled_at(known), **fields)
    y = model.label.encode(pair.target)
    y = y.astype(int) if model.label.classes else y
    return model, row_losses(fields["metric"], y, model.predict(pair.target).output)


def measure(name, draws):
    """How far off the score of a fixed model is, and then the loss and the score of a retrained one."""
    pair, rng = load(name), np.random.default_rng(0)
    model, losses = train(pair, [])
    placed = coordinates(model, pair.target)
    ways = [lambda: spread_draw(placed, LABELS, rng), lambda: rng.permutation(len(losses))[:LABELS]]
    fixed = [np.mean([abs(losses[way()].mean() - losses.mean()) for _ in range(CHEAP_DRAWS)]) for way in ways]
    found = np.empty((2, draws, 2))
    for way, repeat in np.ndindex(2, draws):
        model, losses = train(pair, known := ways[way]())
        truth = np.delete(losses, known).mean()
        # A draw that is taken for a biased one, by chance, may get no score.
        found[way, repeat] = truth, abs((model.report["transfer"]["model"]["score"] or np.nan) / truth - 1)
    loss, error = np.nanmean(found, axis=1).T
    return [fixed[0] / fixed[1], loss[0] / loss[1], *error]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="of each kind, each with a model of its own")
    draws = parser.parse_args().draws
    rows = [[name, *measure(name, draws)] for name in indexed()]
    figures = np.array([row[1:] for row in rows])
    mean = ["All", *np.exp(np.log(figures[:, :2]).mean(axis=0)), *figures[:, 2:].mean(axis=0)]
    header = ["Pair", "Fixed model's score: error ratio", "Retrained: loss ratio"]
    print_table([*header, "Its score's error, suggested", "Its score's error, random"], [*rows, mean])


if __name__ == "__main__":
    main()
