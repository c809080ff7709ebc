"""What a target in other terms costs, and how often a clean pair gets a mapping.

python -m benchmarks.auto.mapping [tuned|held-out]    (about four minutes for each half of the corpus)

The strongest number is renamed, the next is multiplied by 100, the strongest category's values are respelt,
and a numeric label is multiplied by 6.3. Each loss is over that of the clean pair, with 50 labels.
"""

import sys
from dataclasses import replace

import steelyard
from benchmarks import corpus
from benchmarks.common import geometric_mean, print_table
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.mapping.terms import ColumnMapping, as_words, rewritten
from steelyard.core.align.roles import Roles
from steelyard.core.tables.catalogue import MemoryCatalogue

LABELS, CURRENCY = 50, 6.3
STYLES = {
    "related names": (lambda name: f"cust_{name}_val".upper(), lambda at, value: f"{value}-x".upper()),
    "bare codes": (lambda name: "fld_17", lambda at, value: f"K{at * 7 % 1009}"),
}


def disguised(name, rename, respell):
    pair, ranked = corpus.load(name), corpus.strongest(name)
    numbers = [each for each in ranked if pair.target.types[each] == "number"]
    changes = [ColumnMapping(name=rename(numbers[0])), ColumnMapping(factor=100)] if numbers else []
    mapping = dict(zip(numbers, changes, strict=False))
    for each in [each for each in ranked if pair.target.types[each] == "category"][:1]:
        values = as_words(pair.target, each).drop_null().unique().to_pylist()
        mapping[each] = ColumnMapping(values={value: respell(at, value) for at, value in enumerate(values)})
    if pair.task == "regression":
        mapping[pair.label] = ColumnMapping(factor=CURRENCY)
    return replace(pair, target=rewritten(pair.target, mapping))


def loss(pair, **fields):
    target, rest = pair.draw(LABELS, 0)
    model = steelyard.train(pair.source, target, label=pair.label, task=pair.task, **fields)
    return corpus.loss(model, pair, rest)


def is_mapped(pair, labels):
    tables = MemoryCatalogue({"source": pair.source, "target": pair.draw(labels, 0)[0]})
    return bool(
        AlignedTables(Roles(source="source", target="target", label=pair.label), tables).sources[0].mapping
    )


def main(names):
    pairs = {name: corpus.load(name) for name in corpus.NAMES}
    turned = {name: replace(pair, source=pair.target, target=pair.source) for name, pair in pairs.items()}
    mapped = [
        [
            labels,
            *([name for name, pair in each.items() if is_mapped(pair, labels)] for each in (pairs, turned)),
        ]
        for labels in (0, LABELS)
    ]
    print_table(
        ["labels", f"clean pairs of {len(pairs)} that get a mapping", "with the sides swapped"], mapped
    )
    ratios = {style: {} for style in STYLES}
    for name in names:
        pair = corpus.load(name)
        clean = loss(pair, mapping={}) * (CURRENCY**2 if pair.task == "regression" else 1)
        for style, how in STYLES.items():
            ratios[style][name] = loss(disguised(name, *how)) / clean
    rows = [
        [
            style,
            geometric_mean(list(own.values())),
            {k: round(own[k], 2) for k in sorted(own, key=own.get)[-5:]},
        ]
        for style, own in ratios.items()
    ]
    print_table(["disguise", "loss over the clean pair's", "worst"], rows)


if __name__ == "__main__":
    main(corpus.TUNED_ON if sys.argv[1:] == ["tuned"] else corpus.HELD_OUT)
