"""Texts that are not in English. A copy of the small English encoder stands in for the multilingual one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import steelyard
from steelyard.core.features.text import budget, download
from steelyard.core.features.text.download import DEFAULT, MULTILINGUAL, SETTING, is_configured, load_encoder
from steelyard.core.features.text.languages import are_foreign, share_words
from steelyard.core.storable import attachment
from steelyard.core.tasks import text_choice

WRITTEN = json.loads((Path(__file__).parents[3] / "benchmarks" / "text_languages.json").read_text())
TEXTS = {
    language: [text for some in topics.values() for text in some] for language, topics in WRITTEN.items()
}
ENGLISH = TEXTS.pop("English")
SOURCE = [{"message": text, "topic": topic} for topic, some in WRITTEN["English"].items() for text in some]


@pytest.fixture(scope="module")
def english():
    return load_encoder(DEFAULT, np.inf)


@pytest.fixture
def stand_in(english, monkeypatch, tmp_path):
    (folder := tmp_path / "many-tongues").mkdir()
    (folder / "tokenizer.json").write_bytes(english.tokenizer.content + b" ")
    (folder / "model.onnx").write_bytes(english.graph.content)
    monkeypatch.delenv(SETTING)
    monkeypatch.setattr(budget, "MULTILINGUAL", str(folder))
    return folder


def trained(texts, source=SOURCE):
    """The names of the model's encoders, and its warnings on text."""
    model = steelyard.train(
        source, [{"message": text} for text in texts], label="topic", method="source_only"
    )
    held = [block.encoder.name for block in model.encoder.blocks if hasattr(block, "encoder")]
    return held, {one["code"]: one["message"] for one in model.report["warnings"] if "text" in one["code"]}


@pytest.mark.parametrize("language", TEXTS)
def test_another_language_is_noticed_in_capitals_and_among_english_too(english, language):
    texts = TEXTS[language]
    for column in texts, texts[:3], [text.upper() for text in texts], ENGLISH + texts[::2]:
        assert are_foreign(column, english.pieces)
    assert not share_words(ENGLISH, texts) and share_words(texts[::2] + texts[1:20:2], texts[:24])


@pytest.mark.parametrize(
    "script", ["这个水壶漏水了", "กาต้มน้ำรั่ว", "केतली से पानी टपकता है", "الغلاية تسرب الماء"]
)
def test_so_are_other_scripts(english, script):
    assert are_foreign([script], english.pieces)


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "Jiří Dvořák and Siobhán Ní Bhriain wrote: {}",
        "{} - Иван Петров",
        "{} 😡😡 👎🏽 ❤️",
        "SKU-77ZQ xk9_b2 {} https://example.org/qzx jdoe@example.org",
        "Ludwig van der Rohe, São João de Meriti",
        "priya venkataraman",
        "metformin lisinopril atorvastatin",
        "QX-17 ZZTOP BRK9",
    ],
)
def test_names_codes_and_emoji_are_no_language(english, form):
    assert not are_foreign([form.format(text) for text in ENGLISH], english.pieces)


def test_only_another_language_gets_the_multilingual_encoder(stand_in):
    assert trained(ENGLISH[::2]) == ([DEFAULT], {})
    held, said = trained(TEXTS["German"])
    assert held == [stand_in.name] and list(said) == ["text_multilingual"]
    rows = [[{"message": text} for text in TEXTS["Czech"][start::2]] for start in (0, 1)]
    weights = steelyard.weigh(*rows, method="classifier")
    assert "text_multilingual" in [warning["code"] for warning in weights.report["warnings"]]


@pytest.mark.parametrize("reason", ["_are_long_and_topical", "_words_learn_better"])
def test_the_sources_words_do_not_displace_the_embedding_if_the_target_has_others(
    stand_in, monkeypatch, reason
):
    monkeypatch.setattr(text_choice, reason, lambda *_: True)
    assert trained(TEXTS["Spanish"])[0] == [stand_in.name]
    spanish = [{"message": text, "topic": at % 2} for at, text in enumerate(TEXTS["Spanish"])]
    held, said = trained(TEXTS["Spanish"], spanish)
    assert not held and list(said) == ["text_not_embedded"]


@pytest.mark.parametrize(
    ("setting", "why"), [("", "could not be had"), (DEFAULT, "only English"), ("/gone", "hardly a word")]
)
def test_without_it_a_warning_names_the_language(stand_in, monkeypatch, setting, why):
    (stand_in / "model.onnx").unlink()
    monkeypatch.setenv(SETTING, setting)
    said = trained(TEXTS["Russian"])[1]["text_language"]
    assert why in said and "language" in said


def test_a_service_accepts_both_defaults_and_no_other_graph(english, monkeypatch):
    other = replace(english, graph=attachment(b"graph"), tokenizer=attachment(b"words"))
    files = download.PINNED[MULTILINGUAL].files | {"tokenizer": ("tokenizer.json", other.tokenizer.digest)}
    monkeypatch.setitem(download.PINNED, MULTILINGUAL, download.Pin("a" * 40, files))
    monkeypatch.setattr(download, "load_encoder", lambda name, seconds: {MULTILINGUAL: other}[name])
    monkeypatch.delenv(SETTING)
    assert is_configured(english) and is_configured(other)
    assert not any(is_configured(replace(one, graph=attachment(b"mine"))) for one in (english, other))
    monkeypatch.setenv(SETTING, DEFAULT)
    assert is_configured(english) and not is_configured(other)
