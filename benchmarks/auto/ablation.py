"""What each part of `auto` is worth: the loss without it over the loss with it, with 50 labels.

On the tuned-on half of the corpus. About a minute for each part.
"""

import sys
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

import steelyard
from benchmarks import corpus
from benchmarks.auto.corpus import LABELS, mean_ratio, measured
from benchmarks.common import print_table, saved
from steelyard.core.auto import candidates


def without(name):
    return [each for each in candidates.CANDIDATES if each.name != name]


def without_kernel(kernel):
    def fewer(own):
        return lambda classes: [h for h in own(classes) if h.kernel != kernel or not h.amplitude]

    return [
        replace(each, corrections=fewer(each.corrections)) if each.name == "source_corrected" else each
        for each in candidates.CANDIDATES
    ]


NAMES = (
    "source_corrected",
    "target_linear",
    "pooled_boosted",
    "target_boosted",
    "pooled_linear",
    "target_kernel",
)
PARTS = {name: without(name) for name in NAMES}
PARTS |= {f"{kernel} corrections": without_kernel(kernel) for kernel in ("trees", "smooth", "linear")}


def loss(part, name):
    pair = corpus.load(name)
    target, rest = pair.draw(LABELS, 0)
    with patch.object(candidates, "CANDIDATES", PARTS[part]):
        return corpus.loss(steelyard.train(pair.source, target, label=pair.label, task=pair.task), pair, rest)


def row(part):
    losses = [saved("auto_ablation", f"{name}/{part}", partial(loss, part, name)) for name in corpus.TUNED_ON]
    ratios = np.divide(losses, [measured(name, LABELS)["loss"] for name in corpus.TUNED_ON])
    return [part, f"{mean_ratio(ratios):.3f}", corpus.TUNED_ON[ratios.argmax()]]


if __name__ == "__main__":
    print_table(["Without", "Loss ratio", "Needed most by"], map(row, sys.argv[1:] or PARTS))
