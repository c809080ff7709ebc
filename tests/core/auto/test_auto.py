import json

import numpy as np
import pytest
from scipy import sparse

from steelyard.core import AutoTransfer, InputError, SourceOnly, TargetOnly, progress
from steelyard.core.storable import from_bytes, to_bytes


def table(rng, rows, classes=0, noise=0.5):
    """Four columns, of which three matter, and not only in a straight line."""
    X = rng.normal(size=(rows, 4))
    signal = X[:, 0] + np.abs(X[:, 1]) - 0.8 + 0.5 * X[:, 2] + noise * rng.normal(size=rows)
    return X, np.digitize(signal, np.linspace(-1.5, 1.5, classes + 1)[1:-1]) if classes else signal


def posts(rng, rows, domain, share=0.5):
    """Bags of words. Each class has a few words in both domains, and many that it has in one only."""
    y = (rng.random(rows) < share).astype(int)
    general = 20 * np.where(rng.random((rows, 2)) < 0.8, y[:, None], 1 - y[:, None]) + rng.integers(
        20, size=(rows, 2)
    )
    own = 100 + 200 * domain + 100 * y[:, None] + rng.integers(100, size=(rows, 8))
    words = np.hstack([general, own, rng.integers(500, 900, size=(rows, 6))])
    return sparse.csr_array(
        (np.full(words.size, 0.25), (np.arange(rows).repeat(16), words.ravel())), (rows, 900)
    ), y


def transfer(model):
    return json.loads(json.dumps(model.details_["transfer"], allow_nan=False))


def shares(model):
    return {candidate["name"]: candidate["share"] for candidate in transfer(model)["candidates"]}


def codes(model):
    return [notice.code for notice in model.notices_]


def loss(model, X, y):
    if len(model.classes_):
        return np.mean(np.square(model.predict_proba(X) - (model.classes_ == y[:, None])).sum(axis=1))
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize(("classes", "labels"), [(0, 0), (0, 1), (0, 40), (2, 1), (3, 0), (3, 2), (2, 40)])
def test_any_number_of_labels_gives_a_storable_model_and_a_whole_report(classes, labels):
    rng = np.random.default_rng(labels)
    target = table(rng, labels, classes) if labels else ()
    model = AutoTransfer().fit(*table(rng, 150, classes), *target, X_unlabelled=table(rng, 50)[0])
    assert (transfer(model)["verdict"] == "unknown") == (labels < 4)
    assert sum(shares(model).values()) == pytest.approx(1)
    if labels == 40:
        plain = {f"{rows}_{kind}" for rows in ("target", "pooled") for kind in ("linear", "boosted")}
        assert plain | {"source_blend"} <= set(shares(model))
    X, y = table(rng, 300, classes)
    output = model.predictor_.predict(X)
    assert from_bytes(to_bytes(model.predictor_)).predict(X) == pytest.approx(output, abs=1e-12)
    assert model.predictor_.predict(X[:1]) == pytest.approx(output[:1])
    if classes:
        assert output.sum(axis=1) == pytest.approx(1)
        assert np.mean(model.predict(X) == y) > 1 / classes + 0.25
    else:
        assert loss(model, X, y) < 0.4 * y.var()


@pytest.mark.parametrize("classes", [0, 2])
def test_with_no_shift_five_labels_do_not_spoil_the_source_model(classes):
    """The truth is linear here, so that the default source-only model is as good as can be."""
    rng = np.random.default_rng(0)

    def rows(count):
        X = rng.normal(size=(count, 4))
        y = X @ [2, -1, 1, 0] + rng.logistic(size=count)
        return X, y > 0 if classes else y

    ratios = []
    for _ in range(5):
        source, target, test = rows(500), rows(5), rows(3000)
        ratios.append(
            loss(AutoTransfer().fit(*source, *target), *test) / loss(SourceOnly().fit(*source), *test)
        )
    assert np.mean(ratios) < 1.05


@pytest.mark.parametrize("labels", [10, 40])
def test_a_source_with_opposite_labels_hurts_and_is_left_out(labels):
    rng = np.random.default_rng(0)
    source, target, test = (rng.normal(size=(rows, 1)) for rows in (500, labels, 2000))
    given = source, source[:, 0] > 0, target, target[:, 0] < 0
    model, alone = AutoTransfer().fit(*given), TargetOnly().fit(*given)
    assert loss(model, test, test[:, 0] < 0) <= loss(alone, test, test[:, 0] < 0)
    assert (
        np.mean(model.predict(test) == (test[:, 0] < 0))
        >= np.mean(alone.predict(test) == (test[:, 0] < 0)) - 0.01
    )
    report = transfer(model)
    assert report["verdict"] == "hurts" and report["interval"][1] < 0
    assert report["sources"][0]["usefulness"] < -0.9 and not report["sources"][0]["used"]
    assert all(name.startswith("target") for name, share in shares(model).items() if share)


def test_a_source_helps_only_while_its_labels_belong_to_its_rows():
    rng = np.random.default_rng(1)
    (X, y), target = table(rng, 500, noise=0.2), table(rng, 30, noise=0.2)
    report = transfer(AutoTransfer().fit(X, y, *target))
    assert report["verdict"] == "helps" and 0 < report["interval"][0] < report["gain"] < report["interval"][1]
    assert report["gain"] == pytest.approx(report["target_only"]["score"] - report["model"]["score"])
    assert transfer(AutoTransfer().fit(X, rng.permutation(y), *target))["verdict"] != "helps"


def test_a_few_labels_move_the_source_model_to_other_units():
    rng = np.random.default_rng(2)
    (X, y), (X_test, y_test) = table(rng, 15, noise=0.1), table(rng, 500, noise=0.1)
    model = AutoTransfer().fit(*table(rng, 500, noise=0.1), X, 1000 * y + 5e4)
    assert loss(model, X_test, 1000 * y_test + 5e4) < 0.05 * np.var(1000 * y_test)


def test_the_units_of_columns_do_not_matter_and_the_seed_decides_the_rest():
    rng = np.random.default_rng(3)
    (X, y), (X_target, y_target), units = table(rng, 100), table(rng, 20), np.array([2.0**15, 2.0**-13, 8, 1])
    plain = AutoTransfer(seed=5).fit(X, y, X_target, y_target)
    rescaled = AutoTransfer(seed=5).fit(X * units, y, X_target * units, y_target)
    assert rescaled.details_ == plain.details_
    assert np.array_equal(rescaled.predict(X * units), plain.predict(X))


def test_harmful_sources_among_ten_lose_their_influence():
    rng = np.random.default_rng(4)
    (X, y), ids = table(rng, 1500, noise=0.3), np.arange(1500) // 150
    y = np.select([ids < 4, ids < 6], [-y, rng.permutation(y)], y)
    model = AutoTransfer().fit(X, y, *table(rng, 50, noise=0.3), source_ids=ids)
    sources = transfer(model)["sources"]
    assert [source["used"] for source in sources] == [False] * 6 + [True] * 4
    worth = [source["usefulness"] for source in sources]
    assert max(worth[:4]) < -0.7 and min(worth[6:]) > 0.7
    assert loss(model, *table(rng, 1000, noise=0.3)) < 1.6 * 0.3**2


def test_mislabelled_rows_are_listed_by_their_place_and_weightless_rows_are_ignored():
    rng = np.random.default_rng(5)
    X, y = table(rng, 500, 2, noise=0)
    wrong, weightless = np.arange(500) % 10 == 0, np.arange(500) < 200
    model = AutoTransfer().fit(
        X,
        y ^ wrong ^ weightless,
        *table(rng, 100, 2, noise=0),
        sample_weight=~weightless,
        source_ids=weightless,
    )
    helpful, misleading = (
        [one["row"] for one in transfer(model)[f"{kind}_rows"]] for kind in ("helpful", "misleading")
    )
    assert wrong[misleading].mean() > 0.6 and not wrong[helpful].any()
    assert min(helpful + misleading) >= 200
    assert [source["used"] for source in transfer(model)["sources"]] == [True, False]
    assert loss(model, *table(rng, 500, 2, noise=0)) < 0.16


def test_copies_of_a_row_are_held_out_together_when_they_are_grouped():
    rng = np.random.default_rng(6)
    (X, y), groups = table(rng, 25, noise=1), np.arange(25).repeat(4)
    given = *table(rng, 200, noise=1), X[groups], y[groups]
    grouped = AutoTransfer().fit(*given, target_groups=groups, source_groups=np.arange(20, 220))
    assert (
        transfer(AutoTransfer().fit(*given))["model"]["score"]
        < 0.3
        < 0.7
        < transfer(grouped)["model"]["score"]
    )
    assert codes(grouped) == ["shared_groups"]


@pytest.mark.parametrize(("in_source", "in_target", "unlabelled"), [(3, 2, 0), (3, 2, 600), (2, 3, 0)])
def test_a_class_that_one_side_lacks_is_still_found(in_source, in_target, unlabelled):
    rng = np.random.default_rng(7)

    def rows(count, classes):
        y = rng.integers(classes, size=count)
        return 3 * np.eye(3)[y] + rng.normal(size=(count, 3)), y

    X, y = rows(600, 3)
    model = AutoTransfer().fit(*rows(150, in_source), *rows(40, in_target), X_unlabelled=X[:unlabelled])
    assert min(np.mean(model.predict(X[y == k]) == k) for k in range(3)) > 0.85
    passed_over = ["labels_not_random"] if unlabelled else []
    assert codes(model) == ([*passed_over, "class_missing_in_target"] if in_target == 2 else [])
    assert model.held_out_.outputs.sum(axis=1) == pytest.approx(1)


def test_a_class_that_the_unlabelled_rows_also_lack_is_taken_to_be_gone():
    rng = np.random.default_rng(7)
    (X, y), (X_target, y_target) = table(rng, 200, 3), table(rng, 400, 3)
    model = AutoTransfer().fit(X, y, X_target[:50], np.minimum(y_target[:50], 1), X_unlabelled=X_target[50:])
    assert np.mean(model.predict(X_target) == 2) < 0.02


def test_fifty_classes_with_fewer_labels_than_classes():
    rng = np.random.default_rng(8)
    centres, y = 3 * rng.normal(size=(50, 5)), np.arange(500) % 50
    X = centres[y] + 0.5 * rng.normal(size=(500, 5))
    model = AutoTransfer(task="classification", time_limit=0.5).fit(X[:200], y[:200], X[200:215], y[200:215])
    assert np.mean(model.predict(X[215:]) == y[215:]) > 0.8


def test_many_labels_outweigh_the_source_and_losers_are_dropped_early():
    rng = np.random.default_rng(9)

    def target(rows):
        X, y = table(rng, rows, noise=0.2)
        return X, y + 2 * (X[:, 3] > 0.5)

    model = AutoTransfer().fit(*table(rng, 300, noise=0.2), *target(320))
    assert loss(model, *target(1000)) < 0.2
    dropped = {one["name"] for one in transfer(model)["candidates"] if one["dropped"]}
    assert "pooled_linear" in dropped and not any(shares(model)[name] for name in dropped)
    assert shares(model)["stacked_boosted"] > 0


@pytest.mark.parametrize(("labels", "share"), [(0, 0.5), (0, 0.15), (10, 0.5)])
def test_text_learns_the_targets_own_words_from_unlabelled_rows(labels, share):
    rng = np.random.default_rng(10)
    source, (X, y) = posts(rng, 300, 0), posts(rng, 300, 1, share)
    model = AutoTransfer().fit(*source, *(posts(rng, labels, 1) if labels else ()), X_unlabelled=X)
    assert np.mean(model.predict(X) != y) < 0.06 < 0.15 < np.mean(SourceOnly().fit(*source).predict(X) != y)
    assert from_bytes(to_bytes(model.predictor_)).predict(X[:1]) == pytest.approx(model.predict_proba(X)[:1])


def test_without_labels_the_targets_loss_is_estimated_from_weighted_source_rows():
    rng = np.random.default_rng(11)

    def rows(count, centre):
        X = rng.normal(centre, 1, size=(count, 1))
        return X, X[:, 0] + np.exp(X[:, 0] / 2) * rng.normal(size=count)

    source, (X, y) = rows(1200, 0), rows(2000, 0.8)
    model = AutoTransfer().fit(*source, X)
    low, high = transfer(model)["estimate"]["interval"]
    assert loss(model, *source) < low < loss(model, X, y) < high
    assert transfer(AutoTransfer().fit(source[0][:200], source[1][:200], X + 100))["estimate"] is None


def test_the_metric_is_reported_with_higher_as_better_and_progress_only_rises():
    rng, fractions = np.random.default_rng(12), []
    given = *table(rng, 300, 2, noise=0.1), *table(rng, 12, 2, noise=0.1)
    with progress.listen(lambda fraction, stage: fractions.append(fraction)):
        report = transfer(AutoTransfer(metric="auc").fit(*given))
    assert report["metric"] == "auc" and report["model"]["score"] > 0.9
    assert report["gain"] == pytest.approx(report["model"]["score"] - report["target_only"]["score"])
    assert len(fractions) > 5 and fractions == sorted(fractions)
    with pytest.raises(InputError, match="does not suit classification"):
        AutoTransfer(metric="rmse").fit(*given)


def test_a_spent_time_limit_still_gives_a_model_and_says_what_was_left_out():
    rng = np.random.default_rng(13)
    model = AutoTransfer(time_limit=1e-6).fit(*table(rng, 5000), *table(rng, 30))
    assert "pooled_boosted" not in shares(model) and loss(model, *table(rng, 500)) < 0.4
    [notice] = model.notices_
    assert notice.code == "time_limit" and "some source rows" in notice.message


def test_without_labels_a_trend_carries_on_beyond_the_source_where_trees_fit_it_best():
    rng = np.random.default_rng(0)

    def rows(count, offset):
        X = rng.normal(size=(count, 3)) + np.array([offset, 0, 0])
        return X, X[:, 0] + 3 * (X[:, 1] > 0) + rng.normal(size=count) / 10

    source, (X, y) = rows(1500, 0), rows(300, 10)
    model, trees = AutoTransfer().fit(*source, X_unlabelled=X), SourceOnly(learner="gbm").fit(*source)
    assert shares(model)["source_boosted"] > 0.5 and loss(model, X, y) < 0.1 * loss(trees, X, y)
