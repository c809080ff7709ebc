from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.errors import InputError, LimitError
from steelyard.core.relational.language.alchemy import read_db, read_mln, write_mln
from steelyard.core.relational.language.logic import Network, Rule, canonical, clause_text, variables
from tests.core.relational import naive

HEAD = "P(t)\nQ(t)\nR(t)\nS(t)\nF(t, t)\n"


def clauses_of(text):
    return [(rule.weight, clause_text(rule.clause)) for rule in read_mln(HEAD + text).rules]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2.5 P(a) ^ Q(a) ^ (R(a) v S(a))", [(-1.25, "!P(x) v !Q(x)"), (1.25, "R(x) v S(x)")]),
        ("-1e-1 P(a) ^ Q(a) => R(a) v S(a)", [(-0.1, "!P(x) v !Q(x) v R(x) v S(x)")]),
        ("3 P(a) <=> Q(a)", [(1.5, "!P(x) v Q(x)"), (1.5, "!Q(x) v P(x)")]),
        ("P(a) ^ Q(a).", [(None, "P(x)"), (None, "Q(x)")]),
        ("F(v, b) v F(b, v)", [(None, "F(x,y) v F(y,x)")]),
        ("1 F(a, b) ^ F(a, c) => b = c", [(1, "!F(x,y) v !F(x,z) v (y = z)")]),
        ("1 F(a, b) ^ F(a, c) => equals(b, c)", [(1, "!F(x,y) v !F(x,z) v (y = z)")]),
        ("1 !equals(a, A) => P(a)", [(1, "(x = A) v P(x)")]),
        ("equals(t, t)\n1 F(a, b) => equals(a, b)", [(1, "!F(x,y) v equals(x,y)")]),
        ("2 P(a) => Q(a) => R(a)", [(1, "P(x) v R(x)"), (1, "!Q(x) v R(x)")]),
        ("2 P(a) => (Q(a) => R(a))", [(2, "!P(x) v !Q(x) v R(x)")]),
        (
            "3 FORALL a P(a) => Q(a) <=> R(a)",
            [(1, "P(x) v R(x)"), (1, "!Q(x) v R(x)"), (1, "!R(x) v !P(x) v Q(x)")],
        ),
        ("F(a, b) => a != b.", [(None, "!F(x,y) v !(x = y)")]),
        ("1 FORALL a, b F(a, b) => P(a)", [(1, "!F(x,y) v P(x)")]),
        ("t = {A, B}\n1 P(a) => EXIST b F(a, b)", [(1, "!P(x) v F(x,A) v F(x,B)")]),
        ("1 (EXIST b F(a, b)) => P(a)", [(1, "!F(x,y) v P(x)")]),
        ("t = {1, ..., 2}\n1 F(a, +b)", [(1, "F(x,1)"), (1, "F(x,2)")]),
        ("1 *P(a) v Q(a)", [(1, "P(x) v Q(x)"), (1, "!P(x) v Q(x)")]),
        ('1 F(a, "b // c") // note', [(1, 'F(x,"b // c")')]),
        ("1 P(a) ^ /* why\nnot */\n  Q(a) =>\n  R(a)", [(1, "!P(x) v !Q(x) v R(x)")]),
        ("1 P(a) v !P(a)\n1 Q(a) v Q(a)", [(1, "Q(x)")]),
    ],
)
def test_formulas_become_clauses(formula, expected):
    assert clauses_of(formula) == expected


def test_predicates_may_start_like_keywords():
    network = read_mln("votes(t)\nexists(t)\nv(t)\n1 votes(a) v exists(a) v v(a)")
    assert clause_text(network.rules[0].clause) == "votes(x) v exists(x) v v(x)"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("1.5 P(a).", "never both"),
        ('#include "other.mln"', "#include"),
        ("t motherOf(t)", "functions such as motherOf"),
        ("1 P(motherOf(a))", "functions such as motherOf"),
        ("1 P(a) v Z(a)", "Z is not declared"),
        ("1 P(a, b)", "takes 1 arguments and got 2"),
        ("1 P(a) & Q(a)", "did not expect '& Q"),
        ("1 (P(a) v Q(a)", "ends too soon"),
        ("1e999 P(a)", "too large"),
        ("1 a = b", "type of a = b"),
        ("1 P(a) v F(a, b!)", "only where F is declared"),
        ("t = {ann}", "no constant"),
        ("/* open", "never closed"),
        ("1 " + "!" * 3000 + "P(a)", "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_line(formula, words):
    with pytest.raises(InputError, match=rf"^Line 8: .*{words}"):
        read_mln(f"{HEAD}/* a\ncomment */\n{formula}\n1 P(a)")


def test_a_variable_has_one_type():
    with pytest.raises(InputError, match="Line 3: x is used as both a and b"):
        read_mln("P(a)\nQ(b)\n1 P(x) v Q(x)")


@pytest.mark.parametrize(
    "formula",
    [
        " v ".join(f"(P(a{index}) ^ Q(a{index}))" for index in range(40)),
        " <=> ".join(["P(a)"] * 60),
        "t = {1, ..., 999999999}",
    ],
    ids=["distribution", "equivalences", "range"],
)
def test_exploding_formulas_are_refused(formula):
    with pytest.raises(LimitError, match="Line 6"):
        read_mln(HEAD + formula)


def test_quantifiers_without_constants_are_reported():
    network = read_mln(HEAD + "1 EXIST b F(a, b)\n1 F(a, +b)")
    assert [notice.code for notice in network.notices] == ["formula_skipped", "one_weight_for_all_constants"]
    assert len(network.rules) == 1


_OPERATORS = {"^": lambda a, b: a and b, "v": lambda a, b: a or b, "=>": lambda a, b: b or not a}
_OPERATORS["<=>"] = lambda a, b: a == b
trees = st.recursive(
    st.sampled_from("PQR"),
    lambda parts: st.tuples(st.just("!"), parts) | st.tuples(st.sampled_from(list(_OPERATORS)), parts, parts),
    max_leaves=6,
)


@given(trees)
def test_clauses_have_the_formulas_truth_table(tree):
    def text(node):
        if isinstance(node, str):
            return f"{node}(a)"
        return f"!{text(node[1])}" if node[0] == "!" else f"({text(node[1])} {node[0]} {text(node[2])})"

    def value(node, truth):
        if isinstance(node, str):
            return truth[node]
        parts = [value(part, truth) for part in node[1:]]
        return not parts[0] if node[0] == "!" else _OPERATORS[node[0]](*parts)

    rules = read_mln(f"{HEAD}{text(tree)}.").rules
    for values in product([False, True], repeat=3):
        truth = dict(zip("PQR", values, strict=True))
        satisfied = all(any(truth[x.predicate] == x.positive for x in rule.clause) for rule in rules)
        assert satisfied == value(tree, truth)


@given(naive.clauses.filter(lambda clause: not any(x.is_equality for x in clause)), st.floats(-1e9, 1e9))
def test_written_networks_read_back(clause, weight):
    network = read_mln(write_mln(Network(naive.SCHEMA, [Rule(clause, weight)])))
    assert network.schema == naive.SCHEMA
    assert [(canonical(rule.clause), rule.weight) for rule in network.rules] == [(canonical(clause), weight)]


@given(naive.clauses, st.randoms(use_true_random=False))
def test_renamed_and_reordered_clauses_have_one_form(clause, random):
    names = dict(zip(variables(clause), random.sample(range(9), 9), strict=False))
    shuffled = tuple(literal.renamed(names) for literal in random.sample(clause, len(clause)))
    assert canonical(shuffled) == canonical(clause)


@given(st.lists(st.sampled_from([*'()!^,.=*+{}?"\n ', "P(a)", "F(A,b)", " v ", "=>", "EXIST a ", "1", "t"])))
def test_any_text_is_read_or_refused(words):
    with suppress(InputError):
        assert read_mln(HEAD + "".join(words)).schema.predicates.keys() >= set("PQRSF")
    with suppress(InputError):
        assert "Z" in read_db("Z(A)\n" + "".join(words))


def test_databases_as_people_save_them():
    text = '\ufeff// who\r\n\r\nF( Ann ,"b, c" )  // x\r\n!F(Zoë,2.5)\r\n? P(Ann)\r\nF(Ann,"b, c")'
    assert read_db(text) == {
        "F": {("Ann", '"b, c"'): (True, 3), ("Zoë", "2.5"): (False, 4)},
        "P": {("Ann",): (None, 5)},
    }


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("P(ann)", "no constant"),
        ("P(A, B)", "but 1 on line 1"),
        ("!P(A)", "contradicts line 1"),
        ("P(B) v P(C)", "one ground atom"),
        ("0.5 P(B)", "one ground atom"),
        ("P(B", "ends too soon"),
        ("P(f(B))", "functions"),
    ],
)
def test_database_errors_name_the_line(line, words):
    with pytest.raises(InputError, match=f"^Line 2: .*{words}"):
        read_db(f"P(A)\n{line}")
