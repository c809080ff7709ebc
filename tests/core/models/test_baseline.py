"""A model is set beside the best single guess, and a doubt joins its headline."""

import numpy as np
import pytest

import steelyard
from steelyard.core.errors import InputError, Notice
from steelyard.core.models.reports.baseline import baseline
from steelyard.core.models.reports.conclusion import conclusion
from tests.tables import customers

Y, SAID = np.repeat([0, 1], [35, 15]), np.repeat([0, 1, 0, 1], [31, 4, 9, 6])
OUTPUT = np.eye(2)[SAID] * 0.6 + 0.2


def test_right_answers_are_counted_unless_rows_weigh_differently():
    assert baseline(["No", "Yes"], Y, OUTPUT, np.ones(50), None, "these")["sentence"] == (
        "On these, the model is right for 37 of 50; always answering “No” gets 35. "
        "It finds 6 of the 15 rows of “Yes”."
    )
    weighted = baseline(["No", "Yes"], Y, OUTPUT, np.where(Y, 7.0, 1), None, "these")
    assert "right for 52%; always answering “Yes” gets 75%" in weighted["sentence"]


def test_a_number_is_set_beside_its_average_unless_that_tells_of_single_rows():
    y = np.tile([1950.0, 1960], 3)
    found = baseline([], y, y + 2, np.ones(6), None, "these")
    assert "typical error is 2; always guessing their average, 1955, gives 5." in found["sentence"]
    assert baseline([], y[:2], y[:2], np.ones(2), None, "these") is None


def test_with_costs_the_guess_is_the_cheapest_answer():
    costs, rows = {"left": {"stayed": 50}}, customers(80, seed=2)
    model = steelyard.train(customers(100), rows[:20], label="churn", method="source_only", costs=costs)
    found = model.evaluate(rows[20:])
    stayed = np.mean([row["churn"] == "stayed" for row in rows[20:]])
    assert found["baseline"]["guess"] == "left"
    assert found["baseline"]["metrics"]["cost"] == pytest.approx(
        {"model": found["metrics"]["cost"]["value"], "guess": stayed}
    )


@pytest.mark.parametrize(
    ("metrics", "tone"),
    [
        ({"rmse": (5, 4)}, "unsure"),
        ({"rmse": (3, 4)}, "good"),
        ({"accuracy": (0.97, 0.97), "log_loss": (0.1, 0.13)}, "good"),
        ({"accuracy": (0.97, 0.97), "log_loss": (0.14, 0.13)}, "unsure"),
    ],
)
def test_a_model_that_does_not_beat_a_guess_is_not_green(metrics, tone):
    transfer = {"verdict": "helps", "sentence": "", "metric": "log_loss", "sources": []}
    pairs = {name: {"model": model, "guess": guess} for name, (model, guess) in metrics.items()}
    verdict = conclusion("train", {"transfer": transfer, "baseline": {"metrics": pairs}})
    assert (verdict.tone, "beat a guess" in verdict.headline) == (tone, tone != "good")


def test_messages_keep_joiners_and_typed_backslashes():
    name, typed = "می\u200cخواهم", r"a\u200c"  # noqa: RUF001
    assert Notice("code", f"{name!r} {typed!r}").message == f"'{name}' {typed!r}"
    assert name in str(InputError(repr(name)))
