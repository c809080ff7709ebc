"""Jobs on text and on vectors, from the raw rows to the model and the report."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import steelyard
from steelyard.core import InputError, storable
from steelyard.core.auto.candidates.source_embedded import focused
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.text import words
from steelyard.core.features.text import budget as embedded
from steelyard.core.features.text import sentence_encoder as text_encoder
from steelyard.core.features.text.download import SETTING
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.models.reports import TrainReport
from steelyard.core.tables.frames import as_table
from tests.texts import FILMS, KITCHEN, accuracy, reviews

SOURCE, TARGET, TRUTH = reviews(FILMS), reviews(KITCHEN, labelled=False), reviews(KITCHEN)


@pytest.fixture
def embedded_texts(monkeypatch, tmp_path):
    """Turns the default encoder on, and lists the texts that it is given. The multilingual one is missing."""
    monkeypatch.delenv(SETTING)
    monkeypatch.setattr(embedded, "MULTILINGUAL", str(tmp_path / "gone"))
    texts, embed = [], text_encoder._Runtime.embed
    monkeypatch.setattr(
        text_encoder._Runtime, "embed", lambda self, text: texts.append(text) or embed(self, text)
    )
    return texts


def warned(model):
    return {warning["code"]: warning["message"] for warning in model.report["warnings"]}


def test_meaning_carries_over_where_words_do_not(embedded_texts, monkeypatch, tmp_path):
    model = steelyard.train(SOURCE, TARGET, label="liked")
    assert all(embedded_texts.count(row["review"]) == 1 for row in SOURCE)
    assert accuracy(model, TRUTH) > 0.9
    report = TypeAdapter(TrainReport).validate_python(model.report)
    assert max(report["transfer"]["candidates"], key=lambda each: each["share"])["name"] == "source_embedded"
    assert [column["name"] for column in report["shift"]["columns"]] == ["review"]

    monkeypatch.setenv(SETTING, "none")
    assert accuracy(steelyard.train(SOURCE, TARGET, label="liked"), TRUTH) < 0.7
    model.save(tmp_path / "model")
    loaded, rows = steelyard.load_model(tmp_path / "model"), [*TARGET[:5], {"review": None}]
    alone = [loaded.predict([row]).output[0] for row in rows]
    assert np.allclose(alone, model.predict(pd.DataFrame(rows + TARGET)).output[:6], atol=1e-6)


def test_the_embedding_serves_quantities_and_some_target_labels(embedded_texts):
    source, truth = (
        [
            {"review": r["review"], "stars": 1.5 + 3 * (r["liked"] == "yes") + at % 7 / 10}
            for at, r in enumerate(rows)
        ]
        for rows in (SOURCE, TRUTH)
    )
    model = steelyard.train(source, truth[:6] + TARGET[6:], label="stars", task="regression")
    assert np.abs(model.predict(TARGET).output - [row["stars"] for row in truth]).mean() < 0.9  # of 1.5


def test_weights_favour_texts_on_the_targets_subject_in_other_words(embedded_texts):
    cooking = reviews((["saucepan", "microwave", "cooker", "dishwasher"], *FILMS[1:]))
    target = reviews((KITCHEN[0], *FILMS[1:]), labelled=False)
    params = {"check_overlap": False}
    weights = steelyard.weigh(SOURCE + cooking, target, ignore=["liked"], method="classifier", params=params)
    assert np.median(weights.weights[len(SOURCE) :]) > 1.5 * np.median(weights.weights[: len(SOURCE)])
    assert weights.score(cooking[:9]).mean() > weights.score(SOURCE[:9]).mean()


def test_past_the_budget_auto_embeds_a_sample_and_others_use_words(embedded_texts, monkeypatch):
    monkeypatch.setattr(embedded, "TOKENS", (1500, 1500))
    monkeypatch.setattr(embedded, "FEWEST_SAMPLED_ROWS", 50)
    rows = [
        row | {"review": f"{start}, {row['review']}"}
        for start in ("Well", "So", "Oh", "Yes", "Now", "Hm")
        for row in SOURCE
    ]
    rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]
    source, target = (
        rows[:260],
        [row if at < 10 else row | {"liked": None} for at, row in enumerate(rows[260:])],
    )
    model = steelyard.train(source, target, label="liked")
    assert "text_sampled" in warned(model)
    assert {row["review"] for row in target[:10]} < set(embedded_texts) and len(set(embedded_texts)) < 190
    assert model.report["shift"]["verdict"] == model.drift(target)["verdict"] == "no_shift"
    assert accuracy(model, rows[260:]) > 0.95
    assert (
        "too many"
        in warned(steelyard.train(source, target, label="liked", method="source_only"))["text_not_embedded"]
    )


def test_without_the_encoder_the_job_goes_on_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv(SETTING, str(tmp_path / "gone"))
    model = steelyard.train(SOURCE, TARGET, label="liked", method="source_only")
    assert "could not be had" in warned(model)["text_not_embedded"] and accuracy(model, SOURCE) == 1


def written(vocabulary, good, bad, rows, seed, space):
    """Texts in which one word of praise or blame lies among others."""
    rng, made = np.random.default_rng(seed), []
    for is_good in rng.random(rows) < 0.5:
        chosen = rng.permutation([*rng.choice(vocabulary, 7), rng.choice(good if is_good else bad)])
        made.append({"review": space.join(chosen), "liked": "yes" if is_good else "no"})
    return made


THAI = (
    ["อาหาร", "โรงแรม", "ห้องพัก", "พนักงาน", "เมื่อวาน", "ทะเล", "รถไฟ", "กาแฟ", "ตลาด"],
    ["อร่อย", "สะอาด"],
    ["สกปรก", "เหม็น"],
)
FINNISH = (
    ["ruoka", "hotelli", "huone", "eilen", "juna", "kahvi", "tori", "ranta", "sauna"],
    ["maukas", "siisti"],
    ["likainen", "surkea"],
)


INVENTED = ["".join(parts) for parts in itertools.permutations(["ka", "lo", "mi", "su", "te"], 3)]
INVENTED = INVENTED[6:], INVENTED[:6:2], INVENTED[1:6:2]


@pytest.mark.parametrize(("language", "space", "why"), [(THAI, "", "script"), (INVENTED, " ", "better than")])
def test_a_language_that_the_encoder_lacks_is_learnt_from_its_words(embedded_texts, language, space, why):
    source, target, test = (written(*language, rows, seed, space) for seed, rows in enumerate([150, 30, 100]))
    model = steelyard.train(source, [{"review": row["review"]} for row in target], label="liked")
    assert why in warned(model)["text_not_embedded"]
    assert accuracy(model, test) > 0.95 and len(storable.to_bytes(model)) < 2e6


def test_only_new_models_cut_unspaced_scripts_into_pieces():
    assert words("OK กาแฟ") == ["ok", "กา", "าแ", "แฟ", "กาแ", "าแฟ", "กาแฟ"]
    assert words("OK กาแฟ", in_pieces=False) == ["ok", "กาแฟ"]


def test_the_report_names_the_words_that_differ_and_no_others():
    source, target = (written(*FINNISH, 300, seed, " ") for seed in (0, 1))
    target = [{"review": row["review"].replace("juna", "laiva")} for row in target]
    [found] = steelyard.train(source, target, label="liked", method="source_only").report["words"]
    share = np.mean(["juna" in row["review"] for row in source])
    assert found["more_in_source"] == [
        {"word": "juna", "source": pytest.approx(share, abs=1e-4), "target": 0}
    ]
    assert [each["word"] for each in found["more_in_target"]] == ["laiva"]


@pytest.mark.parametrize("shape", [(3,), (3, 4)])
def test_focusing_keeps_the_scores_mean_and_spread_and_favours_the_targets_directions(shape):
    rng = np.random.default_rng(0)
    target = 1 + rng.normal(size=(2000, 3)) * [3, 1, 0.1]
    model = LinearPredictor(rng.normal(size=shape), np.zeros(shape[1:]))
    new = focused(model, target)
    before, after = (m.scores(target) for m in (model, new))
    if len(shape) > 1:
        before, after = (scores - scores.mean(axis=1, keepdims=True) for scores in (before, after))
    assert np.allclose(before.mean(axis=0), after.mean(axis=0))
    assert np.isclose(before.var(axis=0).sum(), after.var(axis=0).sum())
    size = np.ptp if len(shape) > 1 else np.abs
    assert size(new.coef[2]) < 0.1 * size(model.coef[2]) and size(new.coef[0]) > size(model.coef[0])


def vectors(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    X = (1000 + 50 * rng.normal(shift, size=(rows, 8))).round(1)
    return [{"photo": x.tolist(), "n": int(rng.integers(5)), "y": int(x[0] - x[3] + x[5] > 1000)} for x in X]


def test_a_vector_column_is_learnt_from_and_reported_as_one_column():
    source = [
        row | {"photo": json.dumps(row["photo"]) if at else None} for at, row in enumerate(vectors(400, 0))
    ]
    test = vectors(200, 2, 0.4)
    model = steelyard.train(source, pd.DataFrame(vectors(100, 1, 0.4)).drop(columns="y"), label="y")
    assert accuracy(model, test, "y") > 0.95
    assert [column["name"] for column in model.report["shift"]["columns"]] == ["photo", "n"]
    assert model.predict(test[:1], explain=1).reasons[0][0]["column"] == "photo"
    assert np.isfinite(
        model.predict([{"photo": None, "n": 1}, {"photo": [1e30] * 7 + [None], "n": 1}]).output
    ).all()
    with pytest.raises(InputError, match="vectors of 2 numbers, where 8"):
        model.predict([{"photo": [1, 2], "n": 1}])


def test_a_vector_keeps_its_shape_whatever_its_unit():
    X = np.random.default_rng(0).normal(size=(50, 40)) * np.geomspace(1, 100, 40)
    tables = [as_table([{"v": x.tolist()} for x in X * unit]) for unit in (1, 1e-6)]
    first, second = (Encoder.fit([table]).transform(table) for table in tables)
    stretch = first.std(axis=0) / X.std(axis=0)
    assert np.allclose(first, second, atol=1e-4) and np.allclose(stretch, stretch[0], rtol=1e-3)


def test_the_guides_examples_print_what_they_say(embedded_texts, capsys):
    page = (Path(__file__).parents[3] / "docs" / "guides" / "text.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)


def test_long_texts_on_topics_are_not_embedded(embedded_texts):
    rng = np.random.default_rng(0)
    topics = {topic: [f"{topic}{number}" for number in range(3000)] for topic in ("sport", "law")}
    rows = [{"post": " ".join(rng.choice(topics[topic], 100)), "topic": topic} for topic in list(topics) * 60]
    model = steelyard.train(rows, rows[:10], label="topic", method="source_only")
    assert "long" in warned(model)["text_not_embedded"] and not embedded_texts
