import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.core import RelationalModel
from steelyard.core.errors import InputError, LimitError
from steelyard.core.relational.inference.grounding import ground
from steelyard.core.relational.inference.marginals import marginals
from steelyard.core.relational.inference.sampling import SamplingEffort
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.alchemy import read_db, read_mln
from steelyard.core.relational.language.logic import Rule
from steelyard.core.relational.model import score_atoms
from tests.core.relational import naive

SMOKING = "Smokes(person)\nCancer(person)\n1.5 !Smokes(x) v Cancer(x)"
RING = "\n".join(f"Next(N{index}, N{(index + 1) % 6})" for index in range(6)) + "\nLit(N0)"
HEAD = "colour = {Red, Green, Blue}\nOn(node)\nLit(node)\nNext(node, node)\nHas(node, colour!)\n"


def answers(model, evidence, query):
    found = model.predict(evidence, query)
    return dict(zip(found["atoms"], found["probabilities"], strict=True))


def test_known_marginals():
    assert answers(RelationalModel(SMOKING), "Smokes(A)\n!Smokes(B)", ["Cancer"]) == pytest.approx(
        {"Cancer(A)": 0.817574, "Cancer(B)": 0.5}, abs=1e-6
    )
    assert answers(RelationalModel(f"person = {{A}}\n{SMOKING}"), "", ["Cancer", "Smokes"]) == pytest.approx(
        {"Cancer(A)": 0.620515, "Smokes(A)": 0.379485}, abs=1e-6
    )


def test_stated_and_unknown_evidence():
    found = answers(RelationalModel(SMOKING), "?Smokes(A)\nCancer(B)\n!Cancer(C)", ["Cancer"])
    assert found == pytest.approx({"Cancer(A)": 0.620515, "Cancer(B)": 1, "Cancer(C)": 0}, abs=1e-6)


@settings(max_examples=60)
@given(
    st.lists(
        st.builds(Rule, naive.clauses, st.floats(-2, 2), st.sampled_from([False] * 4 + [True])), max_size=3
    ),
    naive.states,
    st.lists(st.sampled_from(naive.ATOMS), min_size=3, max_size=5, unique=True),
)
def test_exact_inference_matches_the_definition(rules, true, unknown):
    unknown, true = sorted(unknown, key=naive.ATOMS.index), true - set(unknown)
    world = World(naive.SCHEMA, [naive.as_database(true, unknown=unknown)])
    if (expected := naive.marginals(rules, true, unknown)) is None:
        with pytest.raises(InputError, match="contradict"):
            marginals(ground(rules, world, [], {})[0])
    else:
        assert marginals(ground(rules, world, [], {})[0]) == pytest.approx(expected, abs=1e-9)


SOFT = "0.8 Next(x,y) ^ On(x) => On(y)\n-0.7 On(x) v !Lit(y) v On(y)\n-0.3 On(x)\n1 Lit(x) => On(x)"


@pytest.mark.parametrize(
    ("sampler", "formulas", "query"),
    [
        ("gibbs", SOFT, "On"),
        ("mcsat", SOFT, "On"),
        ("mcsat", "Next(x,y) => (On(x) <=> On(y)).\n1 Lit(x) => On(x)", "On"),
        ("mcsat", "16 Next(x,y) => (On(x) <=> On(y))\n-0.2 On(x)", "On"),
        ("mcsat", "Next(x,y) => On(x) v On(y).\n-1 On(x)\n2 Lit(x) => On(x)", "On"),
        ("mcsat", "-6 Has(x,c)\n1 Lit(x) => Has(x,Red)\n1.5 Next(x,y) ^ Has(x,c) => !Has(y,c)", "Has"),
    ],
    ids=["gibbs", "soft", "hard equivalence", "heavy equivalence", "cover", "exactly one"],
)
def test_samplers_match_enumeration(sampler, formulas, query):
    mln = read_mln(HEAD + formulas)
    network, _ = ground(mln.rules, World(mln.schema, [read_db(RING)]), [query], {})
    exact = marginals(network)
    assert marginals(network, seed=1).tolist() == exact.tolist()
    assert marginals(network, sampler, SamplingEffort(chains=2, steps=3000)) == pytest.approx(exact, abs=0.03)


def test_a_choice_among_many_values_is_exact():
    model = RelationalModel("size = {1, ..., 50}\nBig(box)\nIs(box, size!)\n3 Big(x) => Is(x, 50)")
    found = answers(model, "Big(A)\n!Big(B)\n!Is(B, 1)\nIs(C, 7)", ["Is"])
    expected = {"Is(A,50)": np.exp(3) / (np.exp(3) + 49), "Is(B,50)": 1 / 49, "Is(C,50)": 0}
    assert {atom: found[atom] for atom in expected} == pytest.approx(expected)


def test_a_long_chain_of_hard_equivalences_moves_as_one():
    model = RelationalModel(HEAD + "Next(x,y) => (On(x) <=> On(y)).\n1 Lit(x) => On(x)")
    evidence = "\n".join(f"Next(N{index}, N{index + 1})" for index in range(40)) + "\nLit(N3)"
    assert model.predict(evidence, ["On"])["probabilities"] == pytest.approx([0.731] * 41, abs=0.03)


def test_contradictions_and_bad_queries_are_named():
    model = RelationalModel(HEAD + "Next(x,y) => (On(x) <=> !On(y)).")
    with pytest.raises(InputError, match="contradict"):
        model.predict("Next(A, B)\nNext(B, C)\nNext(C, A)", ["On"])
    with pytest.raises(InputError, match=r"model's predicates \(On, Lit, Next, Has\); got \['Off'\]"):
        model.predict("Lit(A)", ["Off"])
    with pytest.raises(InputError, match="names no node, so On has no atoms"):
        model.predict("", ["On"])
    with pytest.raises(InputError, match="Line 2 of the evidence: Off is not among"):
        model.predict("Lit(A)\nOff(A)", ["On"])


@pytest.mark.parametrize(("nodes", "words"), [(1001, "possible atoms of Next"), (200, "Query fewer")])
def test_a_query_past_the_bounds_is_refused(nodes, words):
    model = RelationalModel(HEAD + "1 Next(x,y) ^ Next(y,z) => Next(x,z)")
    with pytest.raises(LimitError, match=words):
        model.predict("\n".join(f"Lit(N{index})" for index in range(nodes)), ["Next"])


def test_metrics():
    scores = score_atoms(np.array([True, False, True, False]), np.array([0.9, 0.8, 0.3, 0.1]))
    assert scores["average_precision"] == pytest.approx(0.833333, abs=1e-6)
    assert scores["conditional_log_likelihood"] == pytest.approx(-0.756033, abs=1e-6)
    certain_and_wrong = score_atoms(np.array([False]), np.array([1.0]))
    assert certain_and_wrong["average_precision"] is None
    assert certain_and_wrong["conditional_log_likelihood"] == pytest.approx(np.log(1e-4))


def test_evaluate_hides_the_query_but_keeps_its_constants():
    scores = RelationalModel(SMOKING).evaluate("Smokes(A)\nCancer(A)\nCancer(B)\n?Cancer(C)", ["Cancer"])
    assert scores["predicates"]["Cancer"]["atoms"] == 2
    assert scores["conditional_log_likelihood"] == pytest.approx(np.log([0.817574, 0.5]).mean(), abs=1e-6)
