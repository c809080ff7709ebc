"""A source in other names, spellings and units than the target's."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steelyard
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.roles import Roles
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_table

GRADES = {"VS1": "VS-1", "VS2": "VS-2", "SI1": "SI-1"}
TERMS = {
    "height": {"name": "height_cm"},
    "mass": {"factor": 1000.0},
    "grade": {"values": GRADES},
    "price": {"factor": 7.5},
}


def stones(count, seed, labels=None):
    rng = np.random.default_rng(seed)
    height, mass = rng.lognormal(4, 0.4, count).round(1), rng.lognormal(2, 0.5, count).round(2)
    grade = rng.choice(["IF", *GRADES], count, p=[0.1, 0.2, 0.3, 0.4])
    premium = pd.Series(grade).map({"IF": 30, "VS1": 20, "VS2": 10, "SI1": 0})
    price = (0.3 * height + 2 * mass + premium + rng.normal(0, 1, count)).round(2)
    price[count if labels is None else labels :] = np.nan
    return pd.DataFrame({"height": height, "mass": mass, "grade": grade, "price": price})


def in_other_terms(rows):
    rows = rows.assign(mass=rows.mass * 1000, grade=rows.grade.replace(GRADES), price=rows.price * 7.5)
    return rows.rename(columns={"height": "height_cm"})


def inferred(source, target, label="price", **fields):
    """What is applied, and what is only suggested."""
    tables = MemoryCatalogue({"source": as_table(source), "target": as_table(target)})
    [part] = AlignedTables(Roles(source="source", target="target", label=label, **fields), tables).sources
    return [
        {name: each.as_json() for name, each in own.items()} for own in (part.mapping or {}, part.suggested)
    ]


def rmse(model, rows):
    return model.evaluate(rows)["metrics"]["rmse"]["value"]


SOURCE, TARGET, LATER = stones(600, 0), stones(300, 1, labels=40), stones(300, 2)


def test_a_target_in_other_terms_is_learnt_as_well_as_one_in_the_same():
    clean = steelyard.train(SOURCE, TARGET, label="price")
    model = steelyard.train(SOURCE, in_other_terms(TARGET), label="price")
    assert "mapping" not in clean.report and "suggested_mapping" not in clean.report
    found = model.report["mapping"]
    assert found | {"price": TERMS["price"]} == TERMS
    assert found["price"]["factor"] == pytest.approx(7.5, rel=0.03)
    assert "mapping_inferred" in [warning["code"] for warning in model.report["warnings"]]
    assert rmse(model, in_other_terms(LATER)) < 1.15 * 7.5 * rmse(clean, LATER)

    pasted = steelyard.train(SOURCE, in_other_terms(TARGET), label="price", mapping=found)
    assert pasted.report["mapping"] == found
    assert (
        pasted.predict(in_other_terms(LATER)).predictions == model.predict(in_other_terms(LATER)).predictions
    )


def test_a_given_mapping_is_all_that_is_applied():
    assert inferred(SOURCE, in_other_terms(TARGET), mapping={}) == [{}, {}]
    applied, suggested = inferred(SOURCE, in_other_terms(TARGET), mapping={"Height": {"name": "height_cm"}})
    assert applied == {"height": {"name": "height_cm"}}
    assert suggested["mass"] == TERMS["mass"] and suggested["grade"] == TERMS["grade"]


@pytest.mark.parametrize("label", ["sold", "bought"])
def test_the_label_takes_the_targets_name_and_classes(label):
    source = SOURCE.drop(columns="price").assign(sold=np.where(SOURCE.price > 45, "won", "lost"))
    target = LATER.drop(columns="price").assign(bought=(LATER.price > 45).astype(int))
    mapping = {"sold": {"name": "bought", "values": {"won": 1, "lost": 0}}}
    model = steelyard.train(source, target[:30], label=label, mapping=mapping, method="pooled")
    assert (model.report["label"], model.report["classes"]) == ("bought", [0, 1])
    assert model.evaluate(target[30:])["metrics"]["accuracy"]["value"] > 0.9


def test_each_source_may_have_terms_of_its_own():
    pounds = SOURCE.assign(mass=SOURCE.mass * 2 + 1)
    own = {"dataset": pounds, "mapping": {"mass": {"factor": 0.5, "offset": -0.5}}}
    model = steelyard.train([own, stones(200, 3)], TARGET, label="price", method="source_only")
    assert [each.get("mapping") for each in model.report["sources"]] == [own["mapping"], None]
    assert "mapping" not in model.report
    assert rmse(model, LATER) < 1.3


def test_weights_compare_in_the_targets_terms_and_score_rows_in_the_sources():
    weights = steelyard.weigh(SOURCE, in_other_terms(TARGET), label="price")
    assert weights.report["shift"]["verdict"] == "no_shift"
    heavy = in_other_terms(LATER[LATER.mass > 5])
    weights = steelyard.weigh(SOURCE, heavy, label="price", mapping=TERMS)
    assert weights.weights[SOURCE.mass < 4].mean() < 0.3
    np.testing.assert_allclose(weights.score(SOURCE), weights.weights, rtol=0.5, atol=0.2)
    np.testing.assert_allclose(weights.score(in_other_terms(SOURCE)), weights.score(SOURCE), rtol=1e-4)


def test_margins_are_in_the_targets_terms():
    margins = {"class": {"IF": 0.25, "VS-1": 0.25, "VS-2": 0.25, "SI-1": 0.25}}
    weights = steelyard.weigh(SOURCE, margins=margins, mapping={"grade": {"name": "class", "values": GRADES}})
    assert np.average(SOURCE.grade == "VS1", weights=weights.weights) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("mapping", "named"),
    [
        ({"heigth": {"name": "height_cm"}}, "no column 'heigth' in the source"),
        ({"height": {"name": "length"}}, "no column 'length' in the target"),
        ({"grade": {"values": {"VVS": "VS-1"}}}, "'VVS', which the source's column 'grade' never holds"),
        ({"height": {"name": "Mass"}}, "'height', 'mass' of the source one name"),
        ({"height": {"name": "height_cm"}, "mass": {"name": "height_cm"}}, "one name, 'height_cm'"),
        ({"grade": {"factor": 2}}, "'grade', which is category"),
        ({"mass": {"factor": 0}}, "'mass' a factor of 0"),
        ({"mass": {"scale": 2}}, "scale"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused(mapping, named):
    with pytest.raises(steelyard.InputError, match=named):
        steelyard.train(SOURCE, in_other_terms(TARGET), label="price", mapping=mapping)


def customers(count, seed, wealth=1.0, labels=None):
    rng = np.random.default_rng(seed)
    income = (wealth * rng.lognormal(10, 0.5, count)).round()
    spend = (income / 10 * rng.lognormal(0, 0.2, count)).round(2)
    spend[count if labels is None else labels :] = np.nan
    return pd.DataFrame({"age": rng.integers(18, 80, count), "income": income, "spend": spend})


@pytest.mark.parametrize("labels", [0, 50])
@pytest.mark.parametrize("wealth", [1.6, 2.2, 3, 5, 10])
def test_richer_customers_are_not_another_currency(wealth, labels):
    assert inferred(customers(800, 0), customers(300, 1, wealth, labels), "spend")[0] == {}


def test_without_labels_only_a_known_conversion_is_applied():
    target = stones(300, 1, labels=0)
    assert inferred(SOURCE, target.assign(mass=target.mass * 1000))[0] == {"mass": {"factor": 1000}}
    assert inferred(SOURCE, target.assign(mass=target.mass * 6.3)) == [{}, {"mass": {"factor": 6.3}}]
    assert inferred(SOURCE, target.assign(mass=target.mass + 100 * target.mass.std())) == [{}, {}]


def test_units_that_the_names_state_are_believed():
    source, target = SOURCE.rename(columns={"mass": "mass_kg"}), stones(300, 1, labels=0)
    target = target.assign(mass=(target.mass * 2.20462).round(1)).rename(columns={"mass": "mass_lb"})
    assert inferred(source, target)[0] == {
        "mass_kg": {"name": "mass_lb", "factor": pytest.approx(1 / 0.45359237)}
    }


def test_labels_tell_fahrenheit_from_a_hotter_place():
    def days(seed, mean):
        celsius = np.random.default_rng(seed).normal(mean, 6, 400)
        noise = np.random.default_rng(seed + 9).normal(0, 3, 400)
        return pd.DataFrame({"heat": celsius.round(1), "sales": (100 + 2 * celsius + noise).round(1)})

    target = days(1, 15)
    fahrenheit = target.assign(heat=(1.8 * target.heat + 32).round())
    assert inferred(days(0, 15), fahrenheit, "sales")[0] == {"heat": {"factor": 1.8, "offset": 32}}
    assert inferred(days(0, 15), fahrenheit.assign(sales=np.nan), "sales")[0] == {}
    assert inferred(days(0, 15), days(1, 45), "sales")[0] == {}


@pytest.mark.parametrize(
    ("ours", "theirs", "are_alike"),
    [
        (["female", "male"], ["F", "M"], True),
        (["Zürich", "Genève", "São Paulo"], ["ZURICH", "GENEVE", "SAO_PAULO"], True),
        (["north", "south", "west"], ["region_north", "region_south", "region_west"], True),
        (["shop 1", "shop 2", "shop 3"], ["shop 11", "shop 12", "shop 13"], False),
        (["leeds", "york"], ["oslo", "bergen"], False),
        (["A+", "B+"], ["A-", "B-"], False),
        (["<50", "other"], [">50", "other"], False),
    ],
)
def test_respelt_values_are_matched_and_other_values_are_not(ours, theirs, are_alike):
    source, target = SOURCE.assign(kind=np.resize(ours, 600)), TARGET.assign(kind=np.resize(theirs, 300))
    expected = {"kind": {"values": dict(zip(ours, theirs, strict=True))}} if are_alike else {}
    assert inferred(source, target)[0] == expected


def test_two_unrelated_columns_are_not_one():
    noise = np.random.default_rng(5).lognormal(4, 0.4, 300).round(1)
    assert inferred(SOURCE, LATER.rename(columns={"height": "score"}).assign(score=noise))[0] == {}


def test_row_numbers_that_start_again_are_no_other_unit():
    source, target = stones(2000, 0).reset_index(names="n"), stones(200, 1).reset_index(names="n")
    assert inferred(source, target) == [{}, {}]


CELLS = st.none() | st.sampled_from([0.0, 1.0, -1.0, 1e-300, 1e300]) | st.floats(-1e6, 1e6)


@given(st.lists(st.tuples(CELLS, CELLS, st.text("ab-1 +", max_size=3)), min_size=1, max_size=40), st.data())
def test_whatever_is_inferred_can_be_given(cells, data):
    source = [{"a": a, "y": y, "word": "w" + word} for a, y, word in cells * 3]
    factor, name = data.draw(st.sampled_from([1, 100, 1e-3])), data.draw(st.sampled_from(["a", "a_x"]))
    target = [{name: a and a * factor, "y": y, "word": f"w{word}."} for a, y, word in cells]
    applied, _ = inferred(source, target, "y")
    assert inferred(source, target, "y", mapping=applied)[0] == applied


def test_of_many_renamed_columns_each_finds_its_own_by_its_cells():
    rng, order = np.random.default_rng(0), np.random.default_rng(1).permutation(25)

    def rows():
        size = rng.normal(size=(300, 1))
        cells = (rng.normal(size=(300, 25)) + np.cos(np.arange(25)) * size + 10) * 1.5 ** np.arange(25)
        return pd.DataFrame(cells, columns=[f"x{at}" for at in range(25)]).assign(price=size[:, 0])

    names = {f"x{at}": f"field_{chr(97 + place)}" for at, place in enumerate(order)}
    applied, suggested = inferred(rows(), rows().rename(columns=names)[[*sorted(names.values()), "price"]])
    assert {own: terms["name"] for own, terms in (suggested | applied).items()} == names


def test_a_factor_takes_written_durations_as_seconds():
    source = pd.DataFrame({"call": ["1h 30m", "45m", "2h", None], "price": [1.5, 2, 3, 4]})
    tables = MemoryCatalogue({"source": as_table(source), "target": as_table([{"minutes": 30}])})
    roles = Roles(source="source", target="target", mapping={"call": {"name": "minutes", "factor": 1 / 60}})
    [part] = AlignedTables(roles, tables).sources
    assert sorted(part.column("minutes").data["minutes"].drop_null().to_pylist()) == [45, 90, 120]


@pytest.mark.parametrize(("mapping", "advice"), [(None, '{"price": {"name": "cost"}}'), ({}, "another name")])
def test_no_column_is_taken_unasked_for_a_label_that_the_source_lacks(mapping, advice):
    target = stones(50, 1).rename(columns={"price": "cost"})
    with pytest.raises(steelyard.InputError, match="no column 'cost' in the source") as refused:
        steelyard.train(stones(50, 0), target, label="cost", mapping=mapping)
    assert advice in str(refused.value)
