"""The pretrained encoder: where it comes from, and what a model file cannot make it do."""

import hashlib
import json
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import WeakFileLock

from steelyard.core import InputError, progress, storable
from steelyard.core.features.text import download, sentence_encoder
from steelyard.core.features.text import hub as hub_client
from steelyard.core.features.text.download import DEFAULT, load_encoder
from steelyard.core.features.text.sentence_encoder import TextEncoder


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(DEFAULT, np.inf)


def test_a_text_is_embedded_alike_whatever_its_neighbours_and_however_long(encoder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    texts = ["A fine meal", "Dinner was good", "Tax law changes", "word \ud800" * 100_000]
    together = encoder.embed(texts + [f"Room {number}" for number in range(40)])[:4]
    assert np.array_equal(together, [encoder.embed([text])[0] for text in texts])
    assert np.allclose(np.linalg.norm(together, axis=1), 1)
    assert together[0] @ together[1] > together[0] @ together[2] + 0.2


def test_two_inner_layers_are_added_to_the_last(encoder):
    assert [name.split("/")[2] for name in encoder.layers] == ["layer.3", "layer.4"]
    last = replace(encoder, layers=()).embed(["A fine meal", "Tax law changes"])
    assert abs(last[0] @ last[1]) < 0.2 and 0.6 < last[0] @ encoder.embed(["A fine meal"])[0] < 0.97


def test_models_share_one_copy_of_the_encoder_and_a_damaged_one_is_refused(encoder):
    file, detached = storable.to_bytes(encoder), {}
    small = storable.to_bytes(encoder, detached)
    assert len(small) < 1000 and storable.made_whole(small, detached.get) == file
    for copy in storable.from_bytes(file), storable.from_bytes(small, detached.get):
        assert copy.graph is encoder.graph and copy._runtime is encoder._runtime
    for damaged in small, file.replace(b"[UNK]", b"[unk]"):
        with pytest.raises(InputError, match="missing or damaged"):
            storable.from_bytes(damaged)


def message(**fields):
    """Protocol buffers, with the field numbers as in f1=..., for whole numbers and short bytes."""
    parts = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            head = [0, value] if isinstance(value, int) else [2, len(value)]
            parts += [bytes([int(name[1:]) << 3 | head[0], head[1]]), b"" if head[0] == 0 else value]
    return b"".join(parts)


def constant_graph(**tensor):
    """An ONNX model whose output is a tensor of 1 x 2 floats."""
    weights = message(f1=[1, 2], f2=1, f8=b"w", **tensor)
    output = message(f1=b"y", f2=message(f1=message(f1=1)))
    graph = message(f1=message(f1=b"w", f2=b"y", f4=b"Identity"), f2=b"g", f5=weights, f12=output)
    return message(f1=8, f7=graph, f8=message(f2=13))


@pytest.mark.parametrize("key", [b"\x0a\x08location", b"\x0a\x88\x00location"])
def test_a_graph_cannot_read_another_file(encoder, tmp_path, monkeypatch, key):
    def embedded(graph):
        return TextEncoder("mine", storable.attachment(graph), encoder.tokenizer).embed(["a"])

    numbers = np.float32([3, 4]).tobytes()
    assert np.allclose(embedded(constant_graph(f9=numbers)), [[0.6, 0.8]])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_bytes(numbers)
    with pytest.raises(InputError, match="in other files"):
        embedded(constant_graph(f13=key + message(f2=b"other"), f14=1))
    with pytest.raises(InputError, match="cannot be loaded"):
        embedded(b"no graph")


def test_a_folder_serves_as_the_encoder(encoder, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(encoder.tokenizer.content)
    with pytest.raises(InputError, match=r"model\.onnx"):
        load_encoder(str(tmp_path), np.inf)
    (tmp_path / "model.onnx").write_bytes(encoder.graph.content)
    assert load_encoder(str(tmp_path), np.inf) == replace(encoder, name=tmp_path.name)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.server.is_open.wait()
        self.content = self.server.files.get(self.path.split("/", 5)[5], b"")
        self.send_response(200 if self.content else 404)
        tag = hashlib.sha256(self.content).hexdigest()
        headers = {"X-Repo-Commit": "a" * 40, "Content-Length": len(self.content), "ETag": tag}
        for name, value in (headers if self.content else headers | {"X-Error-Code": "EntryNotFound"}).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.content[:100_000])
        if self.content[100_000:]:
            self.server.goes_on.wait()
            self.wfile.write(self.content[100_000:])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.is_open, server.files = [], threading.Event(), {}
        server.goes_on = threading.Event()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.is_open.set()
        server.goes_on.set()
        server.shutdown()


def test_an_encoder_is_fetched_once_with_progress(hub):
    hub.files, stages = {"tokenizer.json": b"words", "onnx/model.onnx": b"graph"}, []
    with progress.listen(lambda fraction, stage: (stages.append(stage), hub.is_open.set())):
        first = load_encoder("some/encoder", np.inf)
    assert (first.graph.content, first.tokenizer.content) == (b"graph", b"words")
    assert stages[0] == "downloading some/encoder"
    hub.asked.clear()
    assert load_encoder("some/encoder", np.inf) == first and not hub.asked


def test_a_silent_hub_is_given_up(hub, monkeypatch):
    with pytest.raises(InputError, match="time limit"):
        load_encoder("some/encoder", 0.01)
    monkeypatch.setattr(hub_client, "PATIENCE", 0.01)
    with pytest.raises(InputError, match="sent nothing"):
        load_encoder("some/encoder", np.inf)


SMALL = {"tokenizer.json": b"words", "onnx/model.onnx": b"graph"}


def test_a_slow_download_shows_life_within_its_first_megabyte(hub):
    hub.files = SMALL | {"onnx/model.onnx": bytes(1_000_000)}
    hub.is_open.set()
    # The rest comes only once the start has been noticed.
    with progress.listen(lambda fraction, stage: 0 < fraction < 1 and hub.goes_on.set()):
        assert len(load_encoder("some/encoder", 60).graph.content) == 1_000_000


def test_a_download_waits_for_another_jobs_and_not_for_a_stalled_transfer(hub, tmp_path, monkeypatch):
    hub.files, looks = SMALL, []
    hub.is_open.set()
    folder = tmp_path / ".locks/models--some--encoder"
    folder.mkdir(parents=True)

    def look(*_):
        if any("model.onnx" in path for path in hub.asked):
            looks.append(1)
            monkeypatch.setattr(hub_client, "PATIENCE", 0 if len(looks) < 3 else 60)
            if len(looks) == 3:
                lock.release()

    with WeakFileLock(folder / f"{hashlib.sha256(b'graph').hexdigest()}.lock") as lock, progress.listen(look):
        assert load_encoder("some/encoder", 60).graph.content == b"graph"
    assert len(looks) >= 3

    def lose_patience(fraction, _):
        if 0 < fraction < 1:
            monkeypatch.setattr(hub_client, "PATIENCE", 0)

    hub.files = SMALL | {"onnx/model.onnx": bytes(1_000_000)}
    with progress.listen(lose_patience), pytest.raises(InputError, match="sent nothing"):
        load_encoder("other/encoder", 60)


def test_offline_the_cached_graph_serves(hub, monkeypatch):
    hub.files = SMALL | {"onnx/model_quantized.onnx": b"small graph"}
    hub.is_open.set()
    for file in SMALL:
        huggingface_hub.hf_hub_download("some/encoder", file)
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert load_encoder("some/encoder", np.inf).graph.content == b"graph"
    assert load_encoder("some/encoder", np.inf).graph.content == b"small graph"


def test_a_pinned_encoder_is_its_own_files_at_its_own_revision(hub, monkeypatch):
    files = {"tokenizer.json": b"words", "onnx/other.onnx": b"pinned"}
    tokenizer, graph = ((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    pin = download.Pin("a" * 40, {"tokenizer": tokenizer, "graph": graph})
    monkeypatch.setattr(download, "PINNED", {"some/encoder": pin, "changed/encoder": pin})
    hub.files = SMALL | files
    hub.is_open.set()
    assert load_encoder("some/encoder", np.inf).graph.content == b"pinned"
    assert {path.partition("/resolve/")[2] for path in hub.asked} == {f"{'a' * 40}/{name}" for name in files}
    hub.files["onnx/other.onnx"] = b"changed"
    for _ in "downloaded", "cached":
        with pytest.raises(InputError, match="wrong checksum"):
            load_encoder("changed/encoder", np.inf)


def test_an_encoders_own_pooling_and_prefix_are_followed(encoder, tmp_path):
    import onnxruntime

    (folder := tmp_path / "e5-small-v2").joinpath("1_Pooling").mkdir(parents=True)
    (folder / "tokenizer.json").write_bytes(encoder.tokenizer.content)
    (folder / "model.onnx").write_bytes(encoder.graph.content)
    assert load_encoder(str(folder), np.inf).prefix == "query: "

    prompts = {"prompts": {"a": "other: ", "b": "topic: "}, "default_prompt_name": "b"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    ids = np.array([encoder._runtime.tokens("topic: A fine meal")])
    given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    [[states]] = onnxruntime.InferenceSession(encoder.graph.content, options).run(None, given)
    for stated, expected in [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, states[0]),
        ({"pooling_mode": "max", "include_prompt": False}, states[3:].max(axis=0)),
    ]:
        (folder / "1_Pooling/config.json").write_text(json.dumps(stated))
        loaded = storable.from_bytes(storable.to_bytes(load_encoder(str(folder), np.inf)))
        assert np.allclose(loaded.embed(["A fine meal"]), expected / np.linalg.norm(expected), atol=1e-5)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": ["cls", "max"]}')
    with pytest.raises(InputError, match="cls and max"):
        load_encoder(str(folder), np.inf)


def test_first_calls_at_once_build_one_session_which_ends_with_its_models(encoder, monkeypatch):
    built, together, build = [], threading.Barrier(6), sentence_encoder._Runtime.__init__

    def counted(runtime, *arguments):
        built.append(weakref.ref(runtime))
        build(runtime, *arguments)

    monkeypatch.setattr(sentence_encoder._Runtime, "__init__", counted)
    copies = [replace(encoder, prefix="new: ") for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda copy: (together.wait(), copy.embed(["a"])), 3 * copies))
    assert len(built) == 1
    copies.clear()
    assert built[0]() is None


def test_a_table_without_text_loads_nothing_of_the_encoder():
    script = """
import os, sys, steelyard
del os.environ["STEELYARD_TEXT_ENCODER"]
rows = [{"x": i * 7 % 11, "y": i % 2} for i in range(30)]
steelyard.train(rows, rows, label="y", method="source_only").predict(rows)
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
