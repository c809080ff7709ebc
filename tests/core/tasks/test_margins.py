"""Weights for a population that is known by its totals, and the outcomes that they estimate."""

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core import InputError
from steelyard.core.methods import METHODS
from steelyard.core.tasks.rake.margins_file import read_margins

MARGINS = {"sex": {"f": 0.51, "m": 0.49}, "region": {"n": 300, "s": 500, "w": 200}, "age": {"mean": 47.2}}


def people(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    sex, age = rng.choice(["f", "m"], rows, p=[0.35, 0.65]), rng.normal(42, 12, rows).round(1)
    return pd.DataFrame(
        {
            "sex": sex,
            "region": rng.choice(["n", "s", "w"], rows),
            "age": age,
            "income": rng.lognormal(10, 1.2, rows).round(2),
            "score": age / 10 + 2 * (sex == "f") + rng.normal(size=rows),
            "vote": np.where(rng.random(rows) < 0.3 + 0.4 * (sex == "f"), "red", "blue"),
        }
    )


SAMPLE = people()


def mean(values, weights):
    return np.average(values, weights=weights.weights)


def codes(weights):
    return [warning["code"] for warning in weights.report["warnings"]]


def test_shares_counts_and_means_are_met():
    weights = steelyard.weigh(SAMPLE, margins=MARGINS | {"income": {"mean": 60_000}})
    found = [
        mean(values, weights)
        for values in (SAMPLE.sex == "f", SAMPLE.region == "s", SAMPLE.age, SAMPLE.income)
    ]
    assert found == pytest.approx([0.51, 0.5, 47.2, 60_000], abs=1e-6, rel=0)
    report = weights.report
    assert (report["method"], report["shift"]["verdict"], codes(weights)) == ("rake", "correctable", [])
    assert report["weights"]["design_effect"] == pytest.approx(np.mean(weights.weights**2))
    women = next(row for row in report["margins"] if row["value"] == "f")
    assert (women["before"], women["after"]) == pytest.approx(((SAMPLE.sex == "f").mean(), 0.51))
    assert weights.score(SAMPLE) == pytest.approx(weights.weights)
    assert weights.score(SAMPLE[:3].to_dict("records")) == pytest.approx(weights.weights[:3])


def test_margins_hold_among_the_rows_that_have_a_value():
    gaps = SAMPLE.assign(
        sex=SAMPLE.sex.mask(SAMPLE.index % 7 == 0), age=SAMPLE.age.mask(SAMPLE.index % 5 == 0)
    )
    weights = steelyard.weigh(gaps, margins=MARGINS).weights
    assert np.average(gaps.sex == "f", weights=weights * gaps.sex.notna()) == pytest.approx(0.51)
    assert np.average(SAMPLE.age, weights=weights * gaps.age.notna()) == pytest.approx(47.2)
    assert weights.min() > 0.05


def test_partial_shares_zero_shares_and_values_that_are_not_text():
    table = SAMPLE.assign(grade=SAMPLE.index % 3 + 1, owner=SAMPLE.index % 4 == 0)
    margins = {"Region": {"N": 0.6}, "grade": {1: 0, 2: 0.3, 3: 0.7}, "owner": {True: 40, False: 60}}
    weights = steelyard.weigh(table, margins=margins)
    found = [
        mean(rows, weights) for rows in (table.region == "n", table.grade == 1, table.grade == 3, table.owner)
    ]
    assert found == pytest.approx([0.6, 0, 0.7, 0.4], abs=1e-8)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"margins": {"region": {"n": 0.5, "s": 0.3, "w": 0.1, "east": 0.1}}},
            "'region'.*'east', which no row has",
        ),
        ({"margins": {"region": {"n": 50, "s": 50}}}, "'region' leaves nothing for 'w'"),
        ({"margins": {"sex": {"f": 0.3, "m": 0.3}}}, "'sex'.*add up to 0.6"),
        ({"margins": {"sex": {"mean": 0.3}}}, "'sex' asks for a mean"),
        ({"margins": {"age": {"mean": 120}}}, "'age' a mean of 120"),
        ({"margins": {"height": {"mean": 1.7}}}, "height"),
        ({"margins": MARGINS | {"copy": {"f": 0.7, "m": 0.3}}}, "margins of '(sex|copy)'.*'(sex|copy)'\\."),
        ({"margins": {"sex": MARGINS["sex"]}, "params": {"max_weight": 1.1}}, "max_weight.*'sex'"),
        ({"margins": MARGINS, "method": "kmm"}, "only the method rake"),
        ({"margins": MARGINS, "outcomes": ["age"]}, "'age' is an outcome"),
        ({}, "`target` or `margins`"),
    ],
)
def test_what_cannot_be_met_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        steelyard.weigh(SAMPLE.assign(copy=SAMPLE.sex), **fields)


def test_a_target_table_gives_its_own_means_even_where_they_are_skewed():
    target = people(seed=1).query("age > 35").assign(income=lambda table: table.income * 1.3)
    weights = steelyard.weigh(SAMPLE, target, method="rake")
    assert mean(SAMPLE.income, weights) == pytest.approx(target.income.mean(), rel=1e-9)
    assert mean(SAMPLE.vote == "red", weights) == pytest.approx((target.vote == "red").mean())
    assert weights.score(SAMPLE) == pytest.approx(weights.weights)


def test_a_value_that_only_the_target_has_is_a_warning():
    target = people(seed=1)
    target.loc[:5, "region"] = "east"
    weights = steelyard.weigh(SAMPLE, target, method="rake")
    missed = next(one for one in weights.report["warnings"] if one["code"] == "margins_not_met")
    assert missed["columns"] == ["region"]
    assert mean(SAMPLE.age, weights) == pytest.approx(target.age.mean())


CELLS = pd.DataFrame({"sex": list("fffmmm"), "region": list("nswnsw"), "n": [200, 250, 150, 100, 200, 100]})


@pytest.mark.parametrize("method", sorted(METHODS["weights"].keys() - {"bbse", "em"}))
def test_cells_with_counts_give_the_weights_of_the_same_population_as_rows(method):
    source = people(2000 if method == "rulsif" else 600)[["sex", "region"]]
    rows = CELLS.loc[CELLS.index.repeat(CELLS.n), ["sex", "region"]]
    weights = steelyard.weigh(source, CELLS, weight_column="n", method=method)
    assert weights.report["shift"]["verdict"] == "correctable"
    assert weights.weights == pytest.approx(steelyard.weigh(source, rows, method=method).weights, abs=0.02)
    assert mean(source.sex == "f", weights) == pytest.approx(0.6, abs=0.07 if method == "ulsif" else 0.05)


def test_shares_of_two_cells_are_a_population_but_survey_weights_are_not():
    cells = pd.DataFrame({"sex": ["f", "m"], "n": [0.6, 0.4]})
    weights = steelyard.weigh(SAMPLE[["sex"]], cells, weight_column="n")
    assert mean(SAMPLE.sex == "f", weights) == pytest.approx(0.6, abs=0.02)
    survey = people(150, seed=1).assign(n=np.random.default_rng(0).integers(2000, 9000, 150))
    for columns in (["sex", "region"], ["sex", "age", "income"]):
        weights = steelyard.weigh(SAMPLE, survey, weight_column="n", features=columns)
        assert weights.report["shift"]["verdict"] == "no_shift" and np.ptp(weights.weights) == 0


def test_outcomes_are_no_features_and_a_category_gives_one_for_each_value():
    target = people(seed=1).query("age > 35").drop(columns=["score", "vote"])
    weights = steelyard.weigh(SAMPLE, target, outcomes=["score", "vote"])
    assert {feature["name"] for feature in weights.report["features"]} == {"sex", "region", "age", "income"}
    found = {outcome["name"]: outcome for outcome in weights.report["outcomes"]}
    assert sorted(found) == ["score", "vote=blue", "vote=red"]
    assert (found["score"]["before"], found["score"]["after"]) == pytest.approx(
        (SAMPLE.score.mean(), mean(SAMPLE.score, weights))
    )
    assert all(one["interval"][0] <= one["after"] <= one["interval"][1] for one in found.values())


def test_intervals_hold_the_truth_and_gain_from_known_margins():
    found = [steelyard.weigh(people(300, seed), margins=MARGINS, outcomes=["score"]) for seed in range(100)]
    low, high = np.array([weights.report["outcomes"][0]["interval"] for weights in found]).T
    assert np.mean((low < 4.72 + 1.02) & (high > 4.72 + 1.02)) >= 0.9
    # The margins explain all of the score but its noise, whose variance is 1.
    size = np.mean([weights.report["weights"]["effective_sample_size"] for weights in found])
    assert np.mean(high - low) == pytest.approx(2 * 1.96 / np.sqrt(size), rel=0.15)


@pytest.mark.parametrize("population", [{"margins": MARGINS}, {"target": people(2000, seed=1)}])
def test_rows_pasted_three_times_do_not_narrow_an_interval(population):
    def width(table):
        return np.ptp(
            steelyard.weigh(table, outcomes=["score"], **population).report["outcomes"][0]["interval"]
        )

    assert width(pd.concat([SAMPLE[:200]] * 3)) == pytest.approx(width(SAMPLE[:200]), rel=0.15)


def test_without_overlap_an_outcome_has_no_interval():
    weights = steelyard.weigh(SAMPLE, SAMPLE.assign(age=SAMPLE.age + 500, score=None), outcomes=["score"])
    assert weights.report["outcomes"][0]["interval"] is None


def test_margins_from_a_file(tmp_path):
    (tmp_path / "m.csv").write_text("column,value,share\nzone,01,0.25\nzone,02,0.75\nage,mean,47.2\n")
    (tmp_path / "m.json").write_text('{"zone": {"01": 0.25, "02": 0.75}, "age": {"mean": 47.2}}')
    wanted = {"zone": {"01": 0.25, "02": 0.75}, "age": {"mean": 47.2}}
    assert read_margins(tmp_path / "m.csv") == read_margins(tmp_path / "m.json") == wanted


def test_a_file_may_give_one_margin_in_percent_and_another_not(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("column;value;share\nsex;f;50,5%\nsex;m;49,5%\nage;mean;41,5\n")
    assert read_margins(path) == {"sex": {"f": 0.505, "m": 0.495}, "age": {"mean": 41.5}}
    path.write_text("column;value;share\nsex;f;50,5%\nsex;m;49,5\n")
    with pytest.raises(InputError, match="no percent sign"):
        read_margins(path)


def test_messages_on_a_request_speak_plainly():
    with pytest.raises(InputError, match=r"""^margins: 'age' has a bare number. Write \{"mean": 47\}"""):
        steelyard.weigh(SAMPLE, margins={"age": 47})
    with pytest.raises(InputError) as refusal:
        steelyard.weigh(SAMPLE)
    assert "margins" in str(refusal.value)
    assert not any(noise in str(refusal.value) for noise in ("Value error", "body:"))


def crossed_margins(rounded, seed=0):
    """Region by sex and region by age, of one population, with a sample of it."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(20_000, 200_000, (4, 2, 3))
    region, sex, age = (rng.integers(size, size=900) for size in counts.shape)
    table = pd.DataFrame({"by_sex": region * 10 + sex, "by_age": region * 10 + age}).map("c{:02}".format)
    return table, {
        name: {f"c{i}{j}": rounded(n, counts.sum()) for (i, j), n in np.ndenumerate(counts.sum(axis))}
        for name, axis in (("by_sex", 2), ("by_age", 1))
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rounded", "step"),
    [
        (lambda n, total: round(int(n), -2), 100 / 2e6),
        (lambda n, total: 5 * round(n / 5), 5 / 2e6),
        (lambda n, total: round(n / total, 3), 0.001),
        (lambda n, total: round(100 * n / total), 0.01),
    ],
)
def test_margins_that_share_a_factor_are_met_to_within_their_rounding(rounded, step, seed):
    table, margins = crossed_margins(rounded, seed)
    report = steelyard.weigh(table, margins=margins).report
    assert max(abs(one["after"] - one["wanted"]) for one in report["margins"]) <= step
    assert report["trust"]["verdict"] == "trust"


def test_a_contradiction_beyond_the_rounding_is_refused():
    table, margins = crossed_margins(lambda n, total: round(int(n), -2))
    margins["by_sex"]["c00"] += 2000
    with pytest.raises(InputError, match="more than their rounding"):
        steelyard.weigh(table, margins=margins)


@pytest.mark.parametrize(
    "names",
    [
        ["0-34", "35-54", "55+"],
        ["<35", "35 to 54", ">=55"],
        ["under 35", "35\N{EN DASH}54 years", "55 and over"],
        ["bis 34", "35 - 54", "ab 55"],
        ["[0, 35)", "[35, 55)", "[55,120)"],
        ["0-35", "35-55", "55-120"],
    ],
)
def test_a_number_may_have_its_shares_in_bands(names):
    table = SAMPLE.assign(age=SAMPLE.age.clip(1).mask(SAMPLE.index == 0))
    margins = {"age": dict(zip(names, [30, 45, 25], strict=True)), "income": {"mean": 50_000}}
    weights = steelyard.weigh(table, margins=margins | {"sex": MARGINS["sex"]})
    shares = pd.Series(weights.weights).groupby(pd.cut(table.age, [0, 35, 55, 120], right=False)).sum()
    assert (shares / shares.sum()).tolist() == pytest.approx([0.3, 0.45, 0.25])
    assert weights.score(table[1:9].to_dict("records")) == pytest.approx(weights.weights[1:9])


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({"30-49": 60, "50+": 40}, "leaves nothing for"),
        ({"0-49": 60, "50-149": 30, "150+": 10}, "'150\\+', in which no row lies"),
        ({"0-49": 60, "40+": 40}, "which no row has"),
    ],
)
def test_bands_must_hold_every_row_once(figures, message):
    with pytest.raises(InputError, match=message):
        steelyard.weigh(SAMPLE, margins={"age": figures})


@pytest.mark.parametrize(
    "text",
    [
        "column,value,count\nsex,f,600\nsex,m,400\n",
        "Variable,Level,N\nsex,f,600\nsex,m,400\nsex,Total,1000\n",
        "column,value,count\nsex,f,600\nsex,m,400\nTotal,,1000\n",
        "column,value,count\nsex,f,600\n,m,400\n,,1000\nregion,n,300\n,s,300\n,w,400\n",
        "sloupec;hodnota;podíl\nsex;Celkem;100%\nsex;f;60%\nsex;m;40%\n",
        "sex,count\nf,600\nm,400\nAll,1000\n",
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    weights = steelyard.weigh(SAMPLE, margins=read_margins(tmp_path / "m.csv"))
    assert mean(SAMPLE.sex == "f", weights) == pytest.approx(0.6)


def test_margins_that_chance_could_explain_are_still_worth_meeting():
    rows = people()
    report = steelyard.weigh(rows, margins={"age": {"mean": rows.age.mean() + 1}}).report
    assert report["shift"]["verdict"] == "no_shift"
    assert report["conclusion"]["headline"] == "The weights meet the margins, and can be trusted"
    assert report["conclusion"]["next_step"].startswith("Use these weights")
