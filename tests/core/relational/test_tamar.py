import json

import numpy as np
import pytest

from steelyard.core import TAMAR, InputError, progress
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.alchemy import read_db, read_mln
from steelyard.core.relational.language.logic import canonical
from steelyard.core.relational.learning.damping import MUCH_WORSE
from steelyard.core.relational.learning.mapping import MAX_MAPPINGS, Mapper
from steelyard.core.relational.learning.pathfinding import path_clauses
from steelyard.core.storable import from_bytes, to_bytes
from tests.core.relational.domains import ACADEMY, FAMILY, STUDIO, family, studio, without

GRANDPARENT = "!Parent(x,y) v !Parent(y,z) v Grandparent(x,z)"


def form(text, declarations=FAMILY):
    return canonical(read_mln(declarations + text).rules[0].clause)


def from_source(fitted):
    return [clause for clause in fitted.clauses_ if clause["origin"] == "source"]


def codes(fitted):
    return [notice.code for notice in fitted.notices_]


@pytest.fixture(scope="module")
def transferred():
    return TAMAR().fit([studio(5)], STUDIO, ACADEMY)


def test_legal_mappings_keep_types_consistent():
    source = read_mln("P(a, b)\nQ(b)\nP(x, y) v Q(y)")
    target = read_mln("M(t, p)\nW(p, p)\nA(p)\nG(t)").schema
    mapper = Mapper(source.schema, target, list(target.predicates), {}, {})
    found, complete = mapper.legal(source.rules[0].clause, score=None)
    pairs = [(each.predicates["P"], each.predicates["Q"]) for each in found]
    assert complete
    assert pairs == [("M", "A"), ("M", None), ("W", "A"), ("W", None), (None, "A"), (None, "G")]


def test_too_many_mappings_are_narrowed_to_the_best():
    source = read_mln("P(a)\nQ(a)\nR(a)\nS(a)\nP(x) v Q(x) v R(x) v S(x)")
    target = read_mln("\n".join(f"T{index}(b)" for index in range(20))).schema
    mapper = Mapper(source.schema, target, list(target.predicates), {}, {})
    found, complete = mapper.legal(
        source.rules[0].clause, lambda each: [*each.predicates.values()].count("T19")
    )
    assert not complete and len(found) <= MAX_MAPPINGS
    assert dict.fromkeys("PQRS", "T19") in [each.predicates for each in found]


@pytest.mark.parametrize("rule", ACADEMY.splitlines()[-3:])
def test_the_best_mapping_scores_at_least_as_well_as_the_true_renaming(rule):
    source = "\n".join([*ACADEMY.splitlines()[:-3], rule])
    renaming = {"professor": "director", "student": "actor", "author": "credit", "advises": "directs"}
    found, true = (
        TAMAR(mapping=mapping, mark_threshold=1, max_new_clauses=0).fit([studio(5)], STUDIO, source)
        for mapping in (None, renaming)
    )
    price = [0.01 * (from_source(fitted)[0]["before_edits"].count("(")) for fitted in (found, true)]
    assert found.details_["scores"][0] + price[0] >= true.details_["scores"][0] + price[1] - 1e-5


def test_transfer_predicts_unseen_data(transferred):
    scores = transferred.model_.evaluate(studio(8, seed=1), ["directs", "director"])
    assert scores["average_precision"] > 0.99
    assert scores["conditional_log_likelihood"] > -0.05


def test_the_report_follows_each_clause(transferred):
    first = json.loads(json.dumps(from_source(transferred)))[0]
    assert first["source"]["line"] == 6
    assert first["mapping"]["predicates"]["author"] == "credit"
    assert first["mapping"]["types"] == {"paper": "film", "person": "person"}
    assert sum(first["diagnosis"]["bins"].values()) > 0
    kept = [(each["clause"], each["weight"]) for each in transferred.clauses_ if each["status"] == "kept"]
    served = [(canonical(rule.clause), rule.weight) for rule in read_mln(transferred.model_.to_mln()).rules]
    assert served == [(form(text, STUDIO), weight) for text, weight in kept]


def test_a_stored_model_answers_the_same(transferred):
    query = without(studio(3, seed=2), "credit") + "\ncredit(F0, D0)", ["credit"]
    assert from_bytes(to_bytes(transferred.model_)).predict(*query) == transferred.predict(*query)


def test_the_order_of_lines_changes_nothing(transferred):
    fractions = []
    with progress.listen(lambda fraction, stage: fractions.append(fraction)):
        again = TAMAR().fit("\n".join(studio(5).splitlines()[::-1]), STUDIO, ACADEMY)
    assert again.model_ == transferred.model_
    assert len(fractions) > 4 and fractions == sorted(fractions)


def test_pathfinding_proposes_the_composition():
    world = World(read_mln(FAMILY).schema, [read_db(family(30))])
    assert form(GRANDPARENT) in path_clauses(world, 3, np.random.default_rng(0))


@pytest.mark.parametrize("people", [30, 1500])
def test_scratch_finds_a_planted_rule_however_sparse(people):
    fitted = TAMAR(max_new_clauses=3).fit([family(people)], FAMILY)
    assert "pathfinding" in [clause["origin"] for clause in fitted.clauses_ if clause["status"] == "kept"]
    assert fitted.model_.evaluate(family(40, seed=1), ["Grandparent"])["average_precision"] > 0.99
    assert len(fitted.details_["scores"]) > 1 and (np.diff(fitted.details_["scores"]) >= 0).all()


def revise(rule, data, declarations=FAMILY, **params):
    names = {name: name for name in read_mln(declarations).schema.predicates}
    fitted = TAMAR(mapping=names, max_new_clauses=0, **params).fit(data, source=declarations + rule)
    assert (np.diff(fitted.details_["scores"]) >= 0).all()
    return from_source(fitted)[0]


def test_a_rule_missing_a_literal_regains_it():
    declarations, rng = "Dry(day)\nWarm(day)\nWindy(day)\nPicnic(day)\n", np.random.default_rng(0)
    lines = []
    for day, (dry, warm, windy) in enumerate(rng.random((300, 3)) < 0.5):
        truths = {"Dry": dry, "Warm": warm, "Windy": windy, "Picnic": (dry and warm) or rng.random() < 0.2}
        lines += [f"{'' if truth else '!'}{name}(D{day})" for name, truth in truths.items()]
    clause = revise("Dry(x) => Picnic(x)", "\n".join(lines), declarations)
    assert "lengthen" in clause["diagnosis"]["marks"]
    assert clause["edits"] == [{"action": "add", "literal": "!Warm(x)"}]


def test_a_relational_rule_missing_a_literal_regains_it():
    clause = revise("!Parent(x,y) v Grandparent(x,z)", family(30), mark_threshold=0.02, max_literals=3)
    assert form(clause["clause"]) == form(GRANDPARENT)


def test_a_needless_literal_is_deleted_only_from_a_marked_clause():
    rule = f"{GRANDPARENT} v !Tall(x)"
    assert revise(rule, family(30))["edits"] == [{"action": "delete", "literal": "!Tall(x)"}]
    assert revise(rule, family(30), mark_threshold=1)["edits"] == []


def test_a_source_of_self_inferring_clauses_does_not_hide_the_plain_rule():
    source = f"{STUDIO}credit(f,a) ^ directs(d,a) => credit(f,d)\ndirects(a,b) => !directs(b,c)"
    fitted = TAMAR().fit(studio(6), source=source)
    assert (np.diff(fitted.details_["scores"]) > -1e-9).all()
    assert fitted.model_.evaluate(studio(8, seed=1), ["directs"])["average_precision"] > 0.99


def test_constants_need_a_mapping():
    source = "at(b, a)\nbig(a)\n1 at(Home, x) => big(x)\n1 at(Home, y) => big(y)"
    data = [studio(4), "credit(F9, B)\ncredit(F9, C)\nactor(B)"]
    bare = TAMAR(max_new_clauses=0).fit(data, STUDIO, source)
    assert {"clause_skipped", "nothing_transferred"} <= set(codes(bare))

    options = {"mapping": {"at": "credit", "big": "actor"}, "max_new_clauses": 0, "mark_threshold": 1}
    first, second = from_source(TAMAR(constants={"Home": "F0"}, **options).fit(data, STUDIO, source))
    assert (first["clause"], second["status"]) == ("!credit(F0,x) v actor(x)", "duplicate")
    assert "no film Home" in from_source(TAMAR(**options).fit(data, STUDIO, source))[0]["reason"]


def test_hard_rules_of_the_target_bind_its_model():
    declarations = STUDIO + "director(x) => !actor(x).\nactor(x) v director(x)"
    fitted = TAMAR(max_new_clauses=0).fit(studio(4), declarations)
    assert fitted.predict("actor(A)", ["director"])["probabilities"] == [0]
    assert [each["hard"] for each in fitted.clauses_ if each["origin"] == "declarations"] == [True, False]


def test_a_clause_that_runs_away_when_hidden_is_weakened():
    # Each item is bought by all or by none, and nothing else tells which.
    data = "\n".join(
        f"{'!' * (item > 2)}Buys(P{person}, I{item})" for item in range(8) for person in range(25)
    )
    declarations = "Buys(person, item)\nBuys(x, i) => Buys(y, i)"
    raw, damped = (
        TAMAR(damping=damping, max_new_clauses=0, mark_threshold=1).fit(data, declarations)
        for damping in (False, True)
    )
    before, after = (
        each.model_.evaluate(data, ["Buys"])["conditional_log_likelihood"] for each in (raw, damped)
    )
    assert before + 0.1 < after and after > -MUCH_WORSE * np.log(2)
    assert "ran away" in damped.clauses_[-1]["reason"]


def test_one_that_another_predicate_needs_stays_with_a_warning():
    lines = [f"Club(C{club}, P{club}_{index})" for club in range(8) for index in range(25)]
    data = "\n".join(lines + [f"Fan(P{club}_{index})" for club in range(3) for index in range(25)])
    declarations = "Club(club, person)\nFan(person)\nClub(c,x) ^ Club(c,y) ^ Fan(x) => Fan(y)"
    fitted = TAMAR(max_new_clauses=0, mark_threshold=1).fit(data, declarations)
    assert fitted.clauses_[-1]["reason"] is None
    assert "poor_when_hidden" in codes(fitted)


def test_unknown_atoms_do_not_stop_learning():
    fitted = TAMAR().fit(studio(5) + "\n?actor(Z)\n?credit(F0, Z)", STUDIO, ACADEMY)
    assert fitted.model_.evaluate(studio(4, seed=1), ["directs"])["average_precision"] > 0.99


def test_tiny_and_partial_targets():
    fitted = TAMAR().fit(["actor(A)\n?director(A)", "!actor(B)"], STUDIO, ACADEMY)
    assert {"predicate_without_atoms", "unknown_atoms"} <= set(codes(fitted))
    assert fitted.predict("director(C)", ["actor"])["probabilities"] == pytest.approx([0.5], abs=0.01)


@pytest.mark.parametrize(
    ("params", "inputs", "words"),
    [
        ({}, ("actor(A)",), "declarations is needed"),
        ({}, ("actor(A)", None, ACADEMY), "argument types of actor"),
        ({}, ("!actor(A)", STUDIO), "no true atom"),
        ({}, ("actor(A)\nextra(A)", STUDIO), "Line 2 of target database 1: extra is not among"),
        ({}, ("actor(A, B)", STUDIO), "actor takes 1 arguments and got 2"),
        ({}, ("actor(A)", STUDIO, FAMILY), "no formula to transfer"),
        ({}, ("actor(A)", STUDIO + "!actor(x)."), "breaks the hard rule .* line 5"),
        ({}, ("is(A, X)\nis(A, Y)", "is(a, b!)"), "exactly one"),
        ({"mapping": {"author": "actor"}}, ("actor(A)", STUDIO, ACADEMY), "different numbers of arguments"),
        ({"mapping": {"writer": None}}, ("actor(A)", STUDIO, ACADEMY), "writer is not among the source's"),
        ({"mapping": {"author": None}}, ("actor(A)", STUDIO), "need a source"),
        ({"beam": 0}, ("actor(A)", STUDIO), "beam"),
    ],
)
def test_bad_inputs_are_named(params, inputs, words):
    with pytest.raises(InputError, match=words):
        TAMAR(**params).fit(*inputs)
