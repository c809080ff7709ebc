"""A train job's comparison with an earlier model, held to rows that neither has seen."""

import pytest

import steelyard
from tests.tables import customers

SOURCE = customers(200)
OTHER = {"left": "stayed", "stayed": "left"}


def flipped(count, seed):
    """A target whose rule is the source's opposite."""
    return [row | {"churn": OTHER[row["churn"]]} for row in customers(count, 0.3, seed=seed)]


def labelled(rows, count):
    return rows[:count] + [row | {"churn": None} for row in rows[count:]]


@pytest.fixture(scope="module")
def first():
    return steelyard.train(SOURCE, labelled(flipped(90, 1), 10), label="churn", method="pooled")


def test_new_labels_give_a_better_model_as_fresh_rows_confirm(first):
    second = steelyard.train(SOURCE, labelled(flipped(90, 1), 60), label="churn", against=first)
    found = second.report["comparison"]
    assert (found["verdict"], found["rows"]) == ("better", 50)
    low, high = found["difference"]["interval"]
    truth = second.evaluate(flipped(3000, 2), against=first)["difference"][found["metric"]]["value"]
    assert low < truth < high


def test_learning_its_own_rows_by_heart_does_not_make_a_model_better():
    expert = steelyard.train(flipped(1000, 3), flipped(50, 4), label="churn", method="pooled")
    blind = steelyard.train(SOURCE, flipped(60, 1), label="churn", ignore=["age"], against=expert)
    assert blind.report["comparison"]["verdict"] == "worse"


def test_what_cannot_be_compared_says_so(first):
    model = steelyard.train(SOURCE, flipped(60, 5), label="churn", method="pooled", against=first)
    assert model.report["comparison"]["verdict"] == "unknown"
    with pytest.raises(steelyard.InputError, match="cannot be compared"):
        steelyard.train(SOURCE, flipped(60, 5), label="spend", against=first)
    with pytest.raises(steelyard.InputError, match="Only a service knows"):
        steelyard.train(SOURCE, flipped(60, 5), label="churn", against="churn")
