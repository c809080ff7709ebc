import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize
from scipy.special import logit

from steelyard.core.relational.inference.counting import Bindings
from steelyard.core.relational.inference.joins import GroundingLimitError
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.alchemy import read_db, read_mln
from steelyard.core.relational.language.logic import Rule, Schema
from steelyard.core.relational.learning.diagnosis import _bins, diagnose
from steelyard.core.relational.learning.fitting import FINAL_TOLERANCE, ClauseWeights
from steelyard.core.relational.learning.likelihood import Likelihood, sample_atoms
from tests.core.relational import domains, naive

SMOKING = read_mln("person = {A, B, C}\nSmokes(person)\nCancer(person)\n1.5 !Smokes(x) v Cancer(x)")
RULE = SMOKING.rules[0].clause


def likelihood_of(network, *databases, **options):
    world = World(network.schema, [read_db(text) for text in databases])
    return Likelihood(world, **{"sample_size": 100_000, **options})


def wpll(fit, weights):
    return -sum(fit.relearnt(held=dict(zip(fit.clauses, weights, strict=True))).losses().values())


@settings(max_examples=120)
@given(naive.clauses, naive.states, naive.states)
def test_joins_count_what_loops_count(clause, first, second):
    # The databases share names but are separate worlds, and the second has one more person.
    parts = [(first, naive.CONSTANTS), (second | {("tall", ("D",))}, {**naive.CONSTANTS, "person": "ABCD"})]
    world = World(naive.SCHEMA, [naive.as_database(true) for true, _ in parts])
    totals = Bindings.of_databases(world)
    counted = totals.choices(clause) - totals.falsifying(clause)
    assert counted.tolist() == [naive.count_true(clause, *part) for part in parts]

    likelihood, expected = Likelihood(world, sample_size=100), []
    for name, sample in likelihood.samples.items():
        for *numbers, home in zip(*sample.atoms.rows.columns, sample.atoms.rows.databases, strict=True):
            kinds, (true, constants) = naive.SCHEMA.predicates[name], parts[home]
            atom = name, tuple(world.names[kind][number] for kind, number in zip(kinds, numbers, strict=True))
            used = any(literal.predicate == name for literal in clause)
            expected.append(used and counted[home] - naive.count_true(clause, true ^ {atom}, constants))
    rows, values = likelihood.column(clause)
    assert np.bincount(rows, values, len(expected)).tolist() == expected


def test_wpll_of_known_weights():
    fit = ClauseWeights.learn(likelihood_of(SMOKING, "Smokes(A)\nCancer(A)\nSmokes(B)"), [RULE])
    assert wpll(fit, [0]) == pytest.approx(-2 * np.log(2))
    assert wpll(fit, [1.5]) == pytest.approx(-1.730649, abs=1e-6)


def test_unit_clauses_learn_the_pooled_log_odds():
    likelihood = likelihood_of(SMOKING, "Smokes(A)\nCancer(A)", "Smokes(D)\nSmokes(E)", prior_deviation=1e9)
    fit = ClauseWeights.learn(
        likelihood, map(SMOKING.schema.unit_clause, ["Smokes", "Cancer"]), FINAL_TOLERANCE
    )
    assert fit.weights == pytest.approx(logit([3 / 8, 1 / 8]), abs=1e-5)


@pytest.fixture(scope="module")
def kinship():
    rules = "Parent(x,y) ^ Parent(y,z) => Grandparent(x,z)\nParent(x,y) ^ Tall(x) => Tall(y)"
    network = read_mln(domains.FAMILY + rules)
    return network, [
        *map(network.schema.unit_clause, network.schema.predicates),
        *(r.clause for r in network.rules),
    ]


def test_newton_reaches_the_optimum_of_lbfgs(kinship):
    network, clauses = kinship
    likelihood = likelihood_of(network, domains.family(25))
    size = len(likelihood.shares)
    design = np.array([np.bincount(*likelihood.column(clause), size) for clause in clauses])

    def loss(weights):
        return likelihood.shares @ np.logaddexp(0, -weights @ design) + weights @ weights / (2 * 100**2)

    best = minimize(loss, np.zeros(len(clauses)), method="L-BFGS-B", tol=1e-14)
    fit = ClauseWeights.learn(likelihood, clauses, FINAL_TOLERANCE)
    assert len(fit.masses) < size / 10
    assert fit.objective == pytest.approx(-best.fun, abs=1e-8)
    assert fit.weights == pytest.approx(best.x, abs=0.02)
    assert fit.dropping(clauses[3]).adding(clauses[3]).objective == pytest.approx(fit.objective, abs=1e-5)


def test_a_sample_of_atoms_stands_for_them_all(kinship):
    network, clauses = kinship
    exact, sampled = (
        likelihood_of(network, domains.family(200), sample_size=size) for size in (50_000, 4000)
    )
    assert exact.is_exact and not sampled.is_exact
    assert ClauseWeights.learn(sampled, clauses).weights == pytest.approx(
        ClauseWeights.learn(exact, clauses).weights, abs=0.3
    )


def test_unknown_and_forced_atoms_are_not_scored():
    assert len(likelihood_of(SMOKING, "Smokes(A)\n?Cancer(B)").shares) == 5
    forced = likelihood_of(SMOKING, "Smokes(A)\nCancer(A)", hard=[RULE])
    # Cancer(A) cannot be false, nor can Smokes(B) or Smokes(C) be true.
    assert (forced.masses == 0).sum() == 3


def test_a_join_past_the_bound_is_refused():
    network = read_mln("In(a, b)\nNear(b, b)\nIn(x,y) ^ In(x,z) => Near(y,z)")
    likelihood = likelihood_of(
        network, "\n".join(f"In(Hub, B{index})" for index in range(2100)), sample_size=100
    )
    with pytest.raises(GroundingLimitError):
        likelihood.column(network.rules[0].clause)


@pytest.mark.parametrize(
    ("facts", "bins"),
    [
        ("Smokes(A)\nCancer(A)", (1, 0, 0, 0)),
        ("Smokes(A)\n!Cancer(A)", (0, 1, 0, 0)),
        ("!Smokes(A)\n!Cancer(A)", (0, 0, 1, 0)),
        ("!Smokes(A)\nCancer(A)", (0, 0, 0, 1)),
        ("Smokes(A)\nCancer(A)\nSmokes(B)\n!Smokes(C)\nCancer(D)", (1, 1, 1, 1)),
    ],
)
def test_diagnosis_bins(facts, bins):
    world = World(Schema(SMOKING.schema.predicates), [read_db(facts)])
    assert diagnose([Rule(RULE, 1.5)], [world], ["Cancer"], 100, 0)[0][RULE] == bins
    against = diagnose([Rule(RULE, -1.5)], [world], ["Cancer"], 100, 0)[0][RULE]
    assert against == (bins[1], bins[0], bins[3], bins[2])
    assert ("lengthen" in against.marks(0.1), "shorten" in against.marks(0.1)) == (bins[0], bins[2])


@settings(max_examples=80)
@given(naive.clauses, naive.states, naive.states)
def test_bins_by_joins_match_bins_by_loops(clause, data, drawn):
    state = {atom for atom in data if atom[0] != "knows"} | {atom for atom in drawn if atom[0] == "knows"}
    hidden, expected = [atom for atom in naive.ATOMS if atom[0] == "knows"], np.zeros(4)
    for ground in naive.groundings(clause):
        for atom in hidden:
            if len(signs := {literal.positive for literal in ground if literal[:2] == atom}) == 1:
                applies = not any(naive.holds(literal, state) for literal in ground if literal[:2] != atom)
                agrees = signs == {atom in data}
                expected[1 - agrees if applies else 2 + agrees] += 1

    world, sampled = (World(naive.SCHEMA, [naive.as_database(true)]) for true in (data, state))
    sample = sample_atoms(world, "knows", 100, np.random.default_rng(0))
    states = [(Bindings(sampled, sample.atoms.rows), sampled.truth("knows")[sample.numbers])]
    assert _bins(Rule(clause, 1.0), "knows", sample, states).tolist() == expected.tolist()


def test_diagnosis_judges_a_recursive_clause_on_sampled_worlds():
    network = read_mln("On(t)\nNext(t, t)\n-30 On(x)\n1 On(x) ^ Next(x, y) => On(y)")
    world = World(network.schema, [read_db("On(A)\nOn(B)\nNext(A, B)")])
    bins = diagnose(network.rules, [world], ["On"], 100, 0)[0][network.rules[1].clause]
    # In the data the clause rightly turns B on. Sampled, both are off, so it only wrongly holds A off.
    assert bins[:2] == (0, 1)
