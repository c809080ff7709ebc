"""Reasons against exact Shapley values, their background, and the report's columns."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import steelyard
from steelyard.core.arrays import dense
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.models.reasons.column_effects import differing_columns
from steelyard.core.models.reasons.shapley import Explainer
from steelyard.core.sample import Sample


def shapley(predict, row, background, owners):
    """By the definition."""
    width, effects = owners.max() + 1, np.zeros(owners.max() + 1)
    subsets = [own for size in range(width + 1) for own in itertools.combinations(range(width), size)]
    mixed = np.concatenate([np.where(np.isin(owners, own), row, background) for own in subsets])
    worth = dict(
        zip(map(frozenset, subsets), predict(mixed).reshape(len(subsets), -1).mean(axis=1), strict=True)
    )
    for own, column in itertools.product(worth, range(width)):
        if column not in own:
            effects[column] += (worth[own | {column}] - worth[own]) / width / math.comb(width - 1, len(own))
    return effects


def effects(reasons, names):
    return np.array([[{each["column"]: each["effect"] for each in row}[n] for n in names] for row in reasons])


@dataclass
class Tangled(Predictor):
    def predict(self, X):
        X = dense(X)
        return X[:, 0] * X[:, 1] * X[:, 2] + np.tanh(X[:, :-1].sum(axis=1)) + 2 * X[:, 3]


@dataclass
class Pairwise(Predictor):
    def predict(self, X):
        return dense(X)[:, :-1].sum(axis=1) ** 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("f", "width", "tolerance"), [(Tangled(), 6, 1e-9), (Pairwise(), 9, 1e-9), (Tangled(), 9, 0.1)]
)
def test_effects_are_shapley_values(f, width, tolerance, form):
    """Exactly, but where many columns all act together. There they are sampled."""
    X = np.random.default_rng(0).normal(size=(67, width + 1)).round()
    owners, names = np.r_[0, np.arange(width)], list("abcdefghi")[:width]
    layout = Layout(names, owners, np.full(width + 1, Kind.NUMBER), width + 1, True)
    found = Explainer(f, layout, form(X[3:])).explain(form(X[:3]), f.predict(X[:3]), None, 99)
    exact = np.array([shapley(f.predict, row, X[3:], owners) for row in X[:3]])
    assert np.linalg.norm(effects(found.as_lists(), names) - exact) < tolerance * np.linalg.norm(exact)
    assert np.abs(effects(found.as_lists(), names)[:, -1]).max() < 1e-12
    assert np.allclose(found.base + found.effects.sum(axis=1), f.predict(X[:3]))


def homes(rows, seed, age_effect):
    rng = np.random.default_rng(seed)
    area, age, noise = rng.normal(size=(3, rows))
    town = rng.choice(["north", "south", "west"], rows)
    price = 3 * area + age_effect * age + (town == "west") * (2 + area) + 0.3 * rng.normal(size=rows)
    columns = {"area": area, "age": age, "rooms": area + noise / 3, "town": town, "price": price}
    return pd.DataFrame(columns | {"garden": np.where(noise > 1, np.nan, rng.normal(size=rows))})


TARGET = homes(300, 1, age_effect=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.steelyard"
    steelyard.train(homes(400, 0, -1), TARGET.assign(price=TARGET["price"][:80]), label="price").save(path)
    return steelyard.load_model(path)


def test_the_served_blends_reasons_are_near_those_against_the_whole_target(model):
    X, layout = model.encoder.transform(TARGET.to_dict("records")), model.encoder.layout
    answer = model.predict(TARGET[:4], explain=99)
    found = effects(answer.reasons, layout.names)
    exact = np.array([shapley(model.predictor.predict, row, X, layout.owners) for row in X[:4]])
    assert np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)
    assert np.allclose(answer.base + found.sum(axis=1), answer.predictions)
    [alone] = model.predict(TARGET[2:3].to_dict("records"), explain=2).reasons
    assert alone == [pytest.approx(each, abs=1e-5) for each in answer.reasons[2][:2]]
    assert abs(alone[0]["effect"]) == pytest.approx(np.abs(found[2]).max(), abs=1e-5)


def test_the_background_holds_nobodys_values_but_keeps_columns_together(model):
    X, columns = model.encoder.transform(TARGET.to_dict("records")), model.encoder.layout.columns
    numbers = [columns[name][0] for name in ("area", "rooms", "age")]
    assert not np.isin(model.background[:, numbers], X).any()
    assert np.corrcoef(model.background[:, numbers].T)[0, 1] > 0.6
    assert np.allclose(model.background.mean(axis=0), X.mean(axis=0), atol=0.03)


def test_a_text_is_one_reason_and_no_words_are_stored():
    rng, words = np.random.default_rng(0), [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    notes = [" ".join([*rng.choice(words, 9), "awful" if at % 2 else "lovely"]) for at in range(120)]
    rows = pd.DataFrame({"note": notes, "x": rng.normal(size=120), "y": ["good", "bad"] * 60})
    model = steelyard.train(rows[:100], rows[100:], label="y", method="source_only")
    assert [row[0]["column"] for row in model.predict(rows[100:102], explain=1).reasons] == ["note"] * 2
    assert model.report["important_columns"][0]["name"] == "note"
    assert not model.background[:, model.encoder.layout.of_kind(Kind.TERM)].nnz


def test_the_report_names_the_columns_that_matter_and_the_one_that_differs(model):
    important = {each["name"]: each["effect"] for each in model.report["important_columns"]}
    assert next(iter(important)) == "area" and important["garden"] < 0.2
    # Two standard normal values lie 2 / sqrt(pi) apart on average.
    assert important["age"] == pytest.approx(2 / math.pi**0.5, rel=0.2)
    assert [each["name"] for each in model.report["differing_columns"]] == ["age"]


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_change_of_level_or_errors_shared_by_units_blame_no_column(n_classes):
    rng, units, alarms = np.random.default_rng(0), np.repeat(np.arange(40), 4), 0
    for _ in range(60):
        X = rng.normal(size=(40, 6))[units]
        y, outputs = 2 * X[:, 0] + 1.5 + rng.logistic(size=40)[units], 2 * X[:, 0]
        if n_classes:
            y, outputs = (y > 0).astype(int), 1 / (1 + np.exp(np.outer(outputs, [1, -1])))
        target = Sample(X, y, np.ones(len(y)), n_classes, units)
        alarms += bool(differing_columns(target, outputs, Layout.of_array(X)))
    assert alarms <= 5
