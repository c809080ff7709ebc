"""With 50 random target labels: how often the verdict is right, and how often the intervals hold the truth.

About ten minutes on one core. Finished runs are kept in benchmarks/results; delete that after a change.
"""

import argparse
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from benchmarks import claims, pairs
from benchmarks.common import print_table, saved
from benchmarks.plain_models import encoded, loss, plain_outputs
from steelyard.core.auto.adapt.with_labels import Adapted

FIFTH_LESS, SHUFFLED_ROWS, MOST_MORE = 0.8, 2000, 300


def with_own_labels(name, labels, repeat):
    pair, target = claims.load(name), encoded(name)[1]
    known, rest = pair.split(labels, repeat)
    model, rival = train_with_rival(pair, known)
    test = target.take(rest)
    return {
        "transfer": summary(model),
        "truth": claims.truth(model, pair, known),
        "rival": claims.truth(rival, pair, known),
        "plain": min(loss(output, test) for output in plain_outputs(target.take(known), test.X).values()),
    }


def train_with_rival(pair, known):
    """The model, and the target-only blend that its verdict compares it with, which no job returns."""
    serve, fits = Adapted.serve, []
    with mock.patch.object(Adapted, "serve", lambda own, *given: fits.append(own) or serve(own, *given)):
        model = claims.train(pair, known)
    return model, replace(model, predictor=serve(fits[-1], False)[0])


def with_shuffled_labels(name, labels, repeat):
    pair = claims.load(name, SHUFFLED_ROWS)
    data, order = pair.source.data, np.random.default_rng(repeat).permutation(pair.source.rows)
    data = data.set_column(data.column_names.index(pair.label), pair.label, data[pair.label].take(order))
    pair = replace(pair, source=replace(pair.source, data=data))
    return {"transfer": summary(claims.train(pair, pair.split(labels, repeat)[0]))}


def with_more_labels(name, labels, repeat, more):
    pair = claims.load(name)
    return summary(claims.train(pair, np.concatenate(pair.split(labels, repeat))[: labels + more]))


def summary(model):
    transfer = model.report["transfer"]
    return {key: transfer[key] for key in ("verdict", "interval", "model", "more_labels")}


def figures(own, shuffled):
    def says(verdict, runs):
        return claims.of(run["transfer"]["verdict"] == verdict for run in runs)

    scored = [run for run in own if run["transfer"]["model"]["interval"]]
    gains = [(run["transfer"]["interval"], run["rival"] - run["truth"]) for run in own]
    helped = [run for run in own if run["transfer"]["verdict"] == "helps"]
    later = [run["later"]["verdict"] in ("helps", "hurts") for run in own if "later" in run]
    return {
        "The score's 95% interval holds the truth": claims.of(
            claims.holds(run["transfer"]["model"]["interval"], run["truth"]) for run in scored
        ),
        "The gain's 80% interval holds the truth": claims.of(
            claims.holds(*each) for each in gains if each[0]
        ),
        "`helps`, where the loss is a fifth less": says(
            "helps", [run for run in own if run["truth"] <= FIFTH_LESS * run["plain"]]
        ),
        "`helps`, where the loss is halved": says(
            "helps", [run for run in own if run["truth"] <= run["plain"] / 2]
        ),
        "`helps`, of all draws": says("helps", own),
        "Of those, the model truly beats the rival": claims.of(run["truth"] < run["rival"] for run in helped),
        "`hurts`, of all draws": says("hurts", own),
        "`helps`, with shuffled labels": says("helps", shuffled),
        "`hurts`, with shuffled labels": says("hurts", shuffled),
        "Decided after `more_labels` more": claims.of(later),
        "The rival's loss over the best plain model's": float(
            np.exp(np.mean([np.log(run["rival"] / run["plain"]) for run in own]))
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--draws", type=int, default=8, help="from each pair; half as many are shuffled")
    options = parser.parse_args()
    own, shuffled = ({name: [] for name in pairs.TABLES} for _ in range(2))

    def run(measure, *given):
        return saved("auto_verdict", f"{measure.__name__} {given}", partial(measure, *given))

    for repeat in range(options.draws):
        for name in pairs.TABLES:
            own[name].append(found := run(with_own_labels, name, options.labels, repeat))
            more = found["transfer"]["more_labels"]
            if repeat % 2:
                shuffled[name].append(run(with_shuffled_labels, name, options.labels, repeat))
            elif more and more <= min(MOST_MORE, pairs.load(name).target.rows / 2):
                found["later"] = run(with_more_labels, name, options.labels, repeat, more)
    parts = {"Tuned on": pairs.TUNED_ON, "Held out": pairs.HELD_OUT, "All": pairs.TABLES}
    columns = [
        figures(*([each for name in names for each in runs[name]] for runs in (own, shuffled)))
        for names in parts.values()
    ]
    print_table(["", *parts], [[title, *(column[title] for column in columns)] for title in columns[0]])


if __name__ == "__main__":
    main()
