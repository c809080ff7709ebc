"""Pages show users' names as they were typed."""

from steelyard.app.pages.naming import cell, side_title, with_names
from steelyard.app.pages.render import message


def test_a_message_shows_names_as_typed_and_options_as_code():
    name, dataset = 'owner\'s "a\\b" `<i>`', f"ds_{'1' * 24}"
    shown = message(f"The target's {name!r} in {dataset} needs `types`.", {dataset: "<b>'x'"})
    assert shown.striptags() == f"The target's “{name}” in <b>'x' needs types."
    assert shown.count("<code>") == 1
    assert "<i>" not in shown and "<b>" not in shown


def test_data_sets_inputs_and_long_cells_are_told_apart():
    first, second, third = (f"ds_{digit * 24}" for digit in "123")
    names = {first: "same.csv", second: "same.csv", third: r"\1.csv"}
    assert with_names(f"{second}, {third}", names) == r"same.csv (2), \1.csv"
    source = ["a", {"dataset": "b", "where": {"site": ["x", "y"], "age": {"min": 18}}}]
    assert side_title({"source": source}, "source") == "a and b (site: x or y; age: from 18)"
    assert len({cell(text) for text in ("a" + "x" * 999, "b" + "x" * 999, "a" + "x" * 998 + "y")}) == 3
