"""Copies, keys and leaks must not flatter a model or its report."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steelyard
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.roles import Roles
from steelyard.core.screen.review import Review
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_table


def draw(count, seed, labelled=None):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 3)).round(2), columns=list("abc"))
    frame["y"] = np.where(frame.a + rng.normal(size=count) > 0, "yes", "no")
    frame.loc[count if labelled is None else labelled :, "y"] = None
    return frame


SOURCE, TARGET, FRESH = draw(300, 0), draw(140, 1, labelled=40), draw(400, 2)


def stack(*frames):
    return pd.concat(frames, ignore_index=True)


def codes(report):
    return {warning["code"]: warning["columns"] for warning in report["warnings"]}


def review(source, target, **fields):
    catalogue = MemoryCatalogue({"s": as_table(source), "t": as_table(target)})
    tables = AlignedTables(Roles(source="s", target="t", label="y", **fields), catalogue)
    return Review.of(tables, tables.read_labels(None))


@pytest.fixture(scope="module")
def clean():
    return steelyard.train(SOURCE, TARGET, label="y")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (stack(SOURCE, TARGET[:40]), TARGET),
        (SOURCE, stack(TARGET, TARGET[:15])),
        (stack(*[SOURCE.assign(n=range(300))] * 3), stack(*[TARGET.assign(n=range(140))] * 2)),
    ],
    ids=["across", "some labels twice", "numbered rows"],
)
def test_copies_count_once(clean, source, target):
    model = steelyard.train(source, target, label="y")
    assert "repeated_rows" in codes(model.report) and "repeated_rows" not in codes(clean.report)
    assert model.report["transfer"] == clean.report["transfer"] and model.report["target_labels"] == 40
    assert np.array_equal(model.predict(FRESH).probabilities, clean.predict(FRESH).probabilities)


def test_every_given_row_keeps_its_place_among_the_weights():
    fields = {"label": "y", "method": "tradaboost", "params": {"rounds": 4}}
    once = steelyard.train(SOURCE, TARGET, **fields).weights.weights
    found = steelyard.train(stack(SOURCE, TARGET[:40], SOURCE), TARGET, **fields).weights
    assert found.row_ids == list(range(640)) and not found.weights[300:340].any()
    assert np.allclose(found.weights[:300], found.weights[340:])
    assert np.allclose(found.weights[:300] / found.weights[:300].mean(), once)


def test_a_table_that_is_both_source_and_target_is_shared_out():
    report = steelyard.train(SOURCE, SOURCE, label="y", method="pooled").report
    assert report["target_labels"] == report["sources"][0]["rows"] == 150


@given(
    st.integers(0, 10**6), st.integers(1, 7), st.integers(2, 12), st.sampled_from([60, 600]), st.booleans()
)
def test_rows_that_are_equal_by_chance_all_count(seed, width, levels, count, go_together):
    rng = np.random.default_rng(seed)
    cells = rng.integers(levels, size=(2 * count, width))
    if go_together:
        cells = np.where(rng.random(cells.shape) < 0.8, cells[:, :1], cells)
    frame = pd.DataFrame(cells).add_prefix("x").map("v{}".format)
    frame["y"] = np.where(cells[:, 0] / levels + rng.random(2 * count) > 1, "yes", "no")
    frame.loc[count + 40 :, "y"] = None
    assert not review(frame[:count], frame[count:].reset_index(drop=True)).evidence.notices


def test_labels_that_are_in_a_source_of_few_categories_too_stand_out_from_the_other_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("pqr"), (900, 8)), columns=list("abcdefgy"))
    target = frame[500:].reset_index(drop=True)
    evidence = review(frame[:540], target.assign(y=target.y[:40])).evidence
    assert 860 + 40 <= len(evidence.kept) <= 860 + 42


def test_a_table_of_few_categories_that_is_pasted_twice_keeps_its_proportions():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("pqr"), (400, 4), p=[0.6, 0.3, 0.1]), columns=list("abcy"))
    evidence = review(stack(frame[:300], frame[:300]), frame[300:].reset_index(drop=True)).evidence
    assert len(evidence.kept) == 400


@pytest.mark.parametrize(("name", "fields"), [("patient_id", {}), ("who", {"id_column": "who"})])
def test_a_patients_visits_are_all_kept_as_one_unit(name, fields):
    source = SOURCE.assign(**{name: [f"p{7919 * (i // 3) % 10007}" for i in range(300)]})
    target = TARGET.assign(**{name: [f"q{i // 4}x" for i in range(140)]})
    evidence = review(source, target, **fields).evidence
    assert len(evidence.kept) == 440 and len(np.unique(evidence.units)) == 100 + 35


@pytest.mark.parametrize("spelt", [int, "r{:03}".format])
def test_row_numbers_that_restart_in_each_file_link_nothing(spelt):
    source, target = (
        frame.assign(id=[spelt(i + 1) for i in range(len(frame))]) for frame in (SOURCE, TARGET)
    )
    assert review(source, target).evidence.units is None
    assert review(source, target, id_column="id").evidence.units is None


def test_a_key_links_source_and_target():
    source = SOURCE.assign(who=[f"k{i * 37}" for i in range(300)])
    found = review(source, TARGET.assign(who=source.who[200:].tolist() + [None] * 40), id_column="who")
    places = np.r_[found.tables.sources[0].places, 300 + found.tables.target.places]
    units = found.evidence.units[places.argsort()]
    assert np.array_equal(units[200:300], units[300:400]) and len(np.unique(units)) == 340


def test_a_weights_job_weighs_every_copy():
    weights = steelyard.weigh(stack(*[SOURCE[:100]] * 6), stack(*[FRESH[:60]] * 6), label="y")
    assert len(weights.weights) == 600 and "repeated_rows" in codes(weights.report)


@pytest.mark.parametrize("unknown", [None, 0.0])
@pytest.mark.parametrize("labelled", [0, 40])
def test_a_column_that_is_filled_with_the_label_is_left_out(unknown, labelled):
    def with_refund(frame):
        refund = np.where(frame.y == "yes", 20 + frame.b, unknown).astype(float)
        return frame.assign(refund=refund)

    fields = {"label": "y", "method": "pooled"}
    target = draw(140, 1, labelled)
    model = steelyard.train(with_refund(SOURCE), with_refund(target), **fields)
    assert codes(model.report)["label_leak"] == ["refund"]
    assert (
        model.predict(FRESH).predictions
        == steelyard.train(SOURCE, target, **fields).predict(FRESH).predictions
    )


def test_strong_predictors_and_traits_of_the_whole_target_stay():
    source = SOURCE.assign(test=SOURCE.y, adult=np.where(SOURCE.a > 0, "a", "b"))
    target = draw(140, 1).assign(test=lambda frame: frame.y, adult="a")
    for labelled in (0, 40):
        target_rows = target.assign(y=target.y.where(target.index < labelled))
        assert [field.name for field in review(source, target_rows).fields] == [*"abc", "test", "adult"]


def test_evaluate_knows_the_rows_that_were_trained_on(clean):
    fresh = clean.evaluate(FRESH)
    assert not fresh["warnings"] and "trained_rows" in codes(clean.evaluate(TARGET))
    mixed = clean.evaluate(stack(SOURCE, FRESH))
    assert "trained_rows" in codes(mixed) and mixed["metrics"] == fresh["metrics"]


def test_copies_do_not_narrow_the_intervals_of_evaluate(clean):
    once, thrice = (clean.evaluate(stack(*[FRESH] * times))["metrics"]["log_loss"] for times in (1, 3))
    assert thrice["interval"] == pytest.approx(once["interval"])


@pytest.mark.parametrize("method", ["auto", "pooled"])
def test_labels_that_are_never_negative_are_never_predicted_so(method):
    counts = [frame.assign(y=np.floor(np.exp(frame.a))) + 0.0 for frame in (SOURCE, FRESH)]
    fields = {"label": "y", "task": "regression", "method": method}
    assert min(steelyard.train(counts[0], counts[1][:30], **fields).predict(FRESH).predictions) >= 0


def test_labels_that_can_be_negative_are_left_so():
    source = SOURCE.assign(y=SOURCE.a)
    assert (
        min(steelyard.train(source, FRESH[["a"]], label="y", method="pooled").predict(FRESH).predictions) < -2
    )


def test_a_train_job_says_when_part_of_the_target_is_uncovered():
    target = FRESH.assign(b=FRESH.b + 30 * (FRESH.index % 4 == 0))
    assert codes(steelyard.train(SOURCE, target, label="y", method="pooled").report)["partial_overlap"] == [
        "b"
    ]


@pytest.mark.parametrize(("job", "method"), [(steelyard.train, "pooled"), (steelyard.weigh, "auto")])
def test_a_metric_that_the_method_cannot_use_is_refused(job, method):
    with pytest.raises(steelyard.core.InputError, match="cannot use `metric`"):
        job(SOURCE, TARGET, label="y", method=method, metric="auc")


@pytest.mark.parametrize("labelled", [0, 40])
def test_a_leak_is_found_though_a_few_open_cases_have_it_or_it_has_several_open_states(labelled):
    def with_leaks(frame):
        status = frame.y.map({"yes": "won", "no": "lost"}).fillna(
            frame.a.gt(0).map({True: "open", False: "new"})
        )
        return frame.assign(
            refund=(20 + frame.b).where((frame.y == "yes") | (frame.index % 20 == 0) & frame.y.isna()),
            status=status,
        )

    found = review(with_leaks(SOURCE), with_leaks(draw(140, 1, labelled)))
    assert [field.name for field in found.fields] == [*"abc"]


def test_a_test_that_is_seldom_positive_in_the_target_stays():
    target = draw(400, 1).assign(test=lambda frame: frame.y)
    target = target[(target.y == "no") | (target.index % 10 == 0)].reset_index(drop=True)
    for labelled in (0, 40):
        rows = target.assign(y=target.y.where(target.index < labelled))
        assert "test" in [field.name for field in review(SOURCE.assign(test=SOURCE.y), rows).fields]


@pytest.mark.parametrize(("name", "step"), [("patient", 1), ("anything", 7919)])
def test_numbers_that_recur_on_one_side_only_link_their_rows(name, step):
    source = SOURCE.assign(**{name: SOURCE.index // 4 * step % 10007})
    target = TARGET.assign(**{name: (75 + TARGET.index // 4) * step % 10007})
    assert len(np.unique(review(source, target).evidence.units)) == 75 + 35


def test_copies_are_found_through_float32():
    source = stack(SOURCE, TARGET[:40]).astype(dict.fromkeys("abc", "float32"))
    assert len(review(source, TARGET).evidence.kept) == 440
