"""What each part of `auto` is worth: the loss without it over the loss with it, on the tuned-on pairs.

About ten minutes on one core. Each pair's source models are fitted once for all its draws.
"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import geometric_mean, print_table, saved
from benchmarks.pairs import TUNED_ON, load
from benchmarks.plain_models import encoded, layout_of, loss
from steelyard.core import AutoTransfer
from steelyard.core.auto import candidates
from steelyard.core.auto.source import fitted as fitted_source
from steelyard.core.auto.source import models as source_models
from steelyard.core.features.matrix import Features
from steelyard.core.learners.tails import NO_TAILS, Tails

LABELS, DRAWS = 50, 4


def without_candidates(*names):
    return patch.object(candidates, "CANDIDATES", [c for c in candidates.CANDIDATES if c.name not in names])


PARTS = {
    "nothing": {},
    "long tails": {"patch": patch.object(Tails, "of", lambda *given: NO_TAILS)},
    "`source_additive`": {"patch": patch.object(source_models, "BENT_COLUMNS", 0)},
    "corrections on the trees' leaves": {"models": {"partition": None}},
    "corrections in proportion": {"models": {"spread": None}},
    "`source_corrected`": {"patch": without_candidates("source_corrected")},
    "`pooled_boosted`": {"patch": without_candidates("pooled_boosted")},
    "`pooled_linear`": {"patch": without_candidates("pooled_linear")},
    "`target_linear` and `target_boosted`": {"patch": without_candidates("target_linear", "target_boosted")},
}


def mean_loss(name, part):
    (source, target), layout, fitted, losses = encoded(name), layout_of(name), [], []

    def fit_once(*given):
        fitted[:] = fitted or [replace(source_models.fit_source_models(*given), **part.get("models", {}))]
        return fitted[0]

    with patch.object(fitted_source, "fit_source_models", fit_once), part.get("patch", ExitStack()):
        for repeat in range(DRAWS):
            known, test = map(target.take, load(name).split(LABELS, repeat))
            test = test.take(slice(2500))
            model = AutoTransfer(task=load(name).task, seed=repeat)
            model.fit(Features(source.X, layout), source.y, known.X, known.y, X_unlabelled=test.X)
            losses.append(loss(model.predictor_.predict(test.X), test))
    return float(np.mean(losses))


def losses_without(title):
    measure = partial(mean_loss, part=PARTS[title])
    return np.array([saved("auto_ablation", f"{name}/{title}", partial(measure, name)) for name in TUNED_ON])


def row(title):
    ratios = losses_without(title) / losses_without("nothing")
    ends = (f"{ratios[at]:.3f} ({TUNED_ON[at]})" for at in (ratios.argmax(), ratios.argmin()))
    return [title, f"{geometric_mean(ratios):.3f}", *ends]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[1:])
    print_table(["Without", "Geometric mean", "Highest", "Lowest"], map(row, parser.parse_args().parts))
