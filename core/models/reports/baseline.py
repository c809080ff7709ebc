"""How good a model is in a manager's words, beside giving every row the same answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.models.costs import Costs, decide
from steelyard.core.models.reports import Baseline, Compared
from steelyard.core.wording import amounts, apart, counted, percent, quoted

FEWEST_ROWS = 5  # the average of fewer would tell of single rows, and the model's file holds the report


def baseline(
    classes: list[Any], y: NDArray[Any], output: Floats, weight: Floats, costs: Costs | None, rows: str
) -> Baseline | None:
    """The guess is the best one for these very rows, so it errs against the model.

    `rows` says which they are. In `y`, a class that the model lacks comes last.
    """
    if len(y) < FEWEST_ROWS:
        return None
    share = weight / weight.sum()
    guess, metrics, words = (
        _of_classes(classes, y, output, share, costs) if classes else _of_numbers(y, output, share)
    )
    sentence = f"On {rows}, {words}"
    return {"rows": len(y), "guess": guess, "metrics": metrics, "sentence": sentence}


def _of_numbers(y: Floats, output: Floats, share: Floats) -> tuple[float, dict[str, Compared], str]:
    average = float(share @ y)
    model, guess = (float(np.sqrt(share @ (y - said) ** 2)) for said in (output, average))
    (ours, theirs), [shown] = apart([model, guess]), amounts([average])
    words = f"the model's typical error is {ours}; always guessing their average, {shown}, gives {theirs}."
    return average, {"rmse": {"model": model, "guess": guess}}, words


def _of_classes(
    classes: list[Any], y: Ints, output: Floats, share: Floats, costs: Costs | None
) -> tuple[Any, dict[str, Compared], str]:
    usual, decided = np.bincount(y, share, len(classes) + 1).astype(float), decide(output, costs)
    always = np.repeat(decide(usual[None, :-1], costs), len(y))
    given = np.pad(output, ((0, 0), (0, 1)))[np.arange(len(y)), y]
    are_alike = np.allclose(share, share[0], atol=0)

    def both(model: NDArray[Any], guess: NDArray[Any]) -> Compared:
        return {"model": float(share @ model), "guess": float(share @ guess)}

    def part(hit: NDArray[np.bool_], of: Any = ...) -> str:
        """Rows that weigh differently cannot be counted."""
        return f"{hit[of].sum():,}" if are_alike else percent(float(np.average(hit[of], weights=share[of])))

    metrics = {
        "accuracy": both(decided == y, always == y),
        "log_loss": both(*(-np.log(np.maximum(chance, 1e-15)) for chance in (given, usual[y]))),
    }
    answering, right = f"always answering {quoted(classes[always[0]])}", part(decided == y)
    right += f" of {len(y):,}" * are_alike
    words = f"the model is right for {right}; {answering} gets {part(always == y)}."
    if costs:  # Such a model makes cheap mistakes on purpose.
        metrics["cost"] = both(costs.paid(y, decided), costs.paid(y, always))
        ours, theirs = apart([metrics["cost"]["model"], metrics["cost"]["guess"]])
        words = (
            f"the model's answers cost {ours} a row; {answering}, the cheapest single answer, costs {theirs}."
        )
    # The rarer of two classes is mostly the point, and right answers hardly show it.
    if len(classes) == 2 and (rare := y == (at := int(usual[:2].argmin()))).any():
        own = f"{counted(int(rare.sum()), 'row')} of {quoted(classes[at])}"
        words += f" It finds {part(decided == y, rare)} of the {own}."
    return classes[always[0]], metrics, words
