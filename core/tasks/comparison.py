"""A new model beside an earlier one, on the labelled target rows that neither prediction has seen.

`evaluate` would flatter the new model, which has learnt from them all, so its held-out predictions stand in.
"""

import numpy as np

from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.models.evaluation import Scored, scores
from steelyard.core.models.model import Model
from steelyard.core.models.reports import Comparison
from steelyard.core.models.reports.verdicts import of_difference
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.transfer.base import Trainer
from steelyard.core.wording import METRIC_WORDS, apart, counted

FEWEST_ROWS = 10
"""Fewer give no interval worth the name."""


def comparison(model: Model, method: Trainer, target: Part, labels: Floats, earlier: Model) -> Comparison:
    """A comparison that cannot be made says why, and does not cost the user the model."""
    held = method.held_out_
    if held is None or held.side != "target" or method.transfer_ is None:
        return _unknown("That needs the method auto and target labels, with no sites and no backtest")
    try:
        table = target.table().take(np.flatnonzero(~np.isnan(labels))[held.rows])
        other = earlier.scored(table, held.weights)
    except InputError as error:
        return _unknown(f"The earlier model cannot read these rows. {str(error).rstrip('.')}")
    new = np.flatnonzero(~other.is_trained & (held.weights > 0) & ~np.isnan(other.y))
    if len(new) < FEWEST_ROWS:
        return _unknown(f"Only {len(new)} of the labelled rows are new to the earlier model")
    metric = {"mse": "rmse"}.get(method.transfer_["metric"], method.transfer_["metric"])
    units = None if held.units is None else held.units[new]
    found = scores(_held_out(model, held).take(new), other.take(new), units, None)
    difference, own = found["difference"].get(metric), found["metrics"].get(metric)
    if not difference or not own or difference["value"] is None or own["value"] is None:
        return _unknown(f"The new rows do not define {METRIC_WORDS[metric].phrase}")
    ours, theirs = apart([own["value"], own["value"] - difference["value"]])
    return {
        "verdict": of_difference(metric, difference).replace(" ", "_"),
        "sentence": f"On the same {counted(found['rows'], 'row')}, each predicted without its label, "
        f"{METRIC_WORDS[metric].phrase} is {ours} for this model and {theirs} for the earlier one.",
        "rows": found["rows"],
        "metric": metric,
        "difference": difference,
    }


def _held_out(model: Model, held: HeldOut) -> Scored:
    unseen = np.zeros(len(held.rows), bool)
    y = held.labels.astype(np.float64)
    return Scored(model.label, model.costs, y, held.outputs, unseen, [], held.weights, model.rare_class)


def _unknown(why: str) -> Comparison:
    sentence = f"It was not compared with the earlier model. {why}. Evaluate both on other labelled rows."
    return {"verdict": "unknown", "sentence": sentence}
