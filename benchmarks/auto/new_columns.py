"""What the columns that only the target has are worth.

python -m benchmarks.auto.new_columns [tuned|held-out]    (about two minutes for each half of the corpus)

The source loses its two strongest columns, and the target has 100 labels. Each loss is over that of the
better of two jobs, picked in hindsight: source and target with the shared columns, and the labels alone with
all columns. For the second, the labelled rows are the source of `auto`, and the other rows its target.
"""

import sys
from dataclasses import replace

import steelyard
from benchmarks import corpus
from benchmarks.common import geometric_mean, print_table

LABELS, TAKEN = 100, 2


def without(table, names):
    return table.select({name: name for name in table.types if name not in names})


def narrowed(name):
    """The pair, and the columns that its source lost. It keeps one at least."""
    pair, taken = corpus.load(name), corpus.strongest(name)[:-1][:TAKEN]
    return replace(pair, source=without(pair.source, taken)), taken


def loss(pair, source, target):
    model = steelyard.train(source, target, label=pair.label, task=pair.task)
    return corpus.loss(model, pair, pair.split(LABELS, 0)[1])


def rivals(name):
    pair, taken = narrowed(name)
    known, rest = pair.split(LABELS, 0)
    return {
        "the shared columns": loss(pair, pair.source, without(pair.labelled_at(known), taken)),
        "the labels alone": loss(
            pair, pair.target.take(known), without(pair.target.take(rest), [pair.label])
        ),
    }


def main(names):
    ratios = {}
    for name in names:
        pair, others = narrowed(name)[0], rivals(name)
        own = loss(pair, pair.source, pair.draw(LABELS, 0)[0])
        for rival, theirs in (others | {"the better of the two": min(others.values())}).items():
            ratios.setdefault(rival, []).append((own + 1e-9) / (theirs + 1e-9))
    rows = [[rival, geometric_mean(own), sum(each > 1.25 for each in own)] for rival, own in ratios.items()]
    print_table(["loss over that of", "geometric mean", f"pairs of {len(names)} above 1.25"], rows)


if __name__ == "__main__":
    main(corpus.TUNED_ON if sys.argv[1:] == ["tuned"] else corpus.HELD_OUT)
