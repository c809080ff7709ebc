import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import steelyard
from steelyard.core.features.layout import Layout
from steelyard.core.learners.tails import Tails
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale


def orders(rows, seed, effect=lambda amount: 3 * amount):
    rng = np.random.default_rng(seed)
    amount, other = rng.lognormal(1.5, 1.4, rows), rng.normal(size=rows)
    return {"amount": amount, "other": other, "y": effect(amount) + other + rng.normal(size=rows)}


def error(model, rows):
    return np.sqrt(np.mean((np.array(model.predict(pa.table(rows)).predictions) - rows["y"]) ** 2))


def train(source, method, **effect):
    return steelyard.train(pa.table(source), pa.table(orders(40, 1, **effect)), label="y", method=method)


@pytest.mark.parametrize("method", ["auto", "pooled", "weighted", "joint_map"])
def test_a_line_holds_along_a_long_tail_whatever_one_wild_value_says(method):
    source, new = orders(600, 0), orders(1000, 2)
    new["amount"][0], new["y"][0] = (beyond := 2 * source["amount"].max()), 3 * beyond
    source["amount"][0] = 1e6
    model = train(source, method)
    assert error(model, new) < 1.5
    assert abs(model.predict([{"amount": 1e9, "other": 0}]).predictions[0]) < source["y"].max()


def test_an_effect_that_levels_off_is_not_drawn_out_along_the_tail():
    effect = {"effect": lambda amount: np.minimum(amount, 100)}
    model = train(orders(2000, 0, **effect), "pooled", **effect)
    assert model.predict([{"amount": 1000, "other": 0}]).predictions[0] < 200


def test_only_long_tails_that_matter_are_restored_and_sparse_rows_get_the_same():
    rng = np.random.default_rng(0)
    raw = np.column_stack([rng.normal(size=2000), -rng.lognormal(0, 1.5, 2000), rng.lognormal(0, 1.5, 2000)])
    raw[0, 0], scale = 1e9, RobustScale.fit(raw)
    X = scale.apply(raw).astype(np.float32)
    layout = Layout(list("abc"), np.arange(3), np.zeros(3, int), 3, is_scaled=True)
    tails = Tails.of(layout, Sample(X, raw[:, 1], np.ones(2000), 0))
    assert tails.columns.tolist() == [1]
    np.testing.assert_allclose(
        tails.rows(X)[:, 1], (raw[:, 1] - scale.centre[1]) / scale.spread[1], rtol=1e-4
    )
    np.testing.assert_allclose(tails.rows(sparse.csr_array(X)).toarray(), tails.rows(X), rtol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lone_far_value_is_believed_if_its_label_bears_it_out(sign):
    rng = np.random.default_rng(0)
    amount = np.r_[rng.normal(10, 2, 399), sign * 300]
    source = {"amount": amount, "other": rng.normal(size=400), "y": 3 * amount + rng.normal(size=400)}
    rows = [{"amount": sign * 250, "other": 0}, {"amount": 12, "other": 0}]
    assert train(source, "pooled").predict(rows).predictions == pytest.approx([sign * 750, 36], rel=0.05)
