"""Reasons beside exact Shapley values, and beside shap's permutation explainer on the same model.

python -m benchmarks.reasons [ROWS] [PAIR ...]
"""

import math
import sys
import time

import numpy as np

import steelyard
from benchmarks import pairs
from benchmarks.common import peer_python, print_table
from steelyard.core.tasks.warm import warm_up

PAIRS = ["diamonds", "wages", "concrete", "mortgages", "computers", "plebiscite", "mortality", "households"]


class Game:
    """The served blend as a function of raw columns, each cell a code for one of its column's values.

    shap gets this, so it pays for no parsing or encoding, and can skip the cells that do not change.
    """

    def __init__(self, model, *matrices):
        self.model, self.columns = model, list(model.encoder.layout.columns.values())
        self.place, X = 0, np.vstack(matrices)
        found = [np.unique(X[:, own], axis=0, return_inverse=True) for own in self.columns]
        self.values = [values for values, _ in found]
        codes = np.column_stack([codes for _, codes in found]).astype(float)
        self.codes = np.split(codes, np.cumsum([len(matrix) for matrix in matrices])[:-1])

    def each(self, rows, places):
        """The rows in turn, with the output set to each one's predicted class."""
        for row, self.place in zip(rows, places, strict=False):
            yield row

    def __call__(self, codes):
        X = np.empty((len(codes), self.model.encoder.layout.width), np.float32)
        for own, values, column in zip(self.columns, self.values, codes.astype(int).T, strict=True):
            X[:, own] = values[column]
        output = self.model.predictor.predict(X)
        return output if output.ndim == 1 else output[:, self.place]


def exact(game, row, background):
    width = len(row)
    taken = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    worth = np.mean([game(np.where(taken, row, other)) for other in background], axis=0)
    effects = np.zeros(width)
    for column in range(width):
        without = np.flatnonzero(~taken[:, column])
        shares = [1 / (width * math.comb(width - 1, size)) for size in taken[without].sum(axis=1)]
        effects[column] = shares @ (worth[without + 2**column] - worth[without])
    return effects


def sampled(game, row, background, rng):
    """For a background too large to enumerate: an order and its reverse for each of 2,500 draws."""
    others = np.resize(background, (2500, len(row)))
    turns = rng.permuted(np.tile(np.arange(len(row)), (len(others), 1)), axis=1)
    effects = 0
    for own in (turns, len(row) - 1 - turns):
        steps = np.diff([game(np.where(own < step, row, others)) for step in range(len(row) + 1)], axis=0)
        effects += np.take_along_axis(steps.T, own, axis=1).mean(axis=0) / 2
    return effects


def cpu_per_row(call, rows):
    call(1)
    start = time.process_time()
    result = call(rows)
    return (time.process_time() - start) / rows * 1e3, result


def compare(name, rows, shap):
    pair, rng = pairs.load(name), np.random.default_rng(0)
    target, rest = pair.draw(50, 0)
    model = steelyard.train(pair.source, target, label=pair.label, task=pair.task)
    names, encoded = list(model.encoder.layout.columns), model.encoder.transform(target)
    game = Game(model, encoded, model.background)
    everyone, stored = game.codes
    asked = everyone[rest[:rows]]

    def with_ours(count):
        return model.predict(target.take(rest[:count]), explain=len(names))

    def with_shap(background):
        explainer = shap.PermutationExplainer(game, background, seed=0)
        return cpu_per_row(
            lambda count: [
                explainer(row[None], silent=True).values[0] for row in game.each(asked[:count], places)
            ],
            rows,
        )

    ms, answer = cpu_per_row(with_ours, rows)
    ours = np.array([[{r["column"]: r["effect"] for r in row}[n] for n in names] for row in answer.reasons])
    places = answer.chosen if answer.classes else [0] * rows
    figures = [name, len(names), ms]
    for truth, background in (
        (
            [sampled(game, row, everyone, rng) for row in game.each(asked, places)],
            rng.choice(everyone, 100, replace=False),
        ),
        ([exact(game, row, stored) for row in game.each(asked, places)], stored),
    ):
        peer_ms, theirs = with_shap(background)
        errors = [
            100 * np.linalg.norm(np.subtract(found, truth)) / np.linalg.norm(truth)
            for found in (ours, theirs)
        ]
        figures += [peer_ms / ms, *errors]
    return figures


def main(rows=4, *names):
    warm_up()  # Else the first pair pays for loading the compiled loops, which both sides use.
    # shap must call the model, so it is imported here, from its own environment.
    sys.path += map(str, peer_python("shap").parents[1].glob("lib/*/site-packages"))
    import shap

    header = ["Pair", "Columns", "ms a row"]
    for truth in ("whole target", "stored rows"):
        header += [f"Times as fast, {truth}", "Our error, %", "shap's error, %"]
    print_table(header, (compare(name, int(rows), shap) for name in names or PAIRS))


if __name__ == "__main__":
    main(*sys.argv[1:])
