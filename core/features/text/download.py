"""The text encoder that STEELYARD_TEXT_ENCODER names, from a folder, the local cache or the model hub."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from steelyard.core.errors import InputError
from steelyard.core.features.text.hub import Find, from_hub
from steelyard.core.features.text.sentence_encoder import POOLINGS, TextEncoder

SETTING, DEFAULT = "STEELYARD_TEXT_ENCODER", "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""In place of the default for other languages. It was trained to give translations the same embedding."""
FILES = {
    "tokenizer": ("tokenizer.json",),
    "pooling": ("1_Pooling/config.json",),
    "prompts": ("config_sentence_transformers.json",),
    "graph": (
        *("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"),
        "onnx/model_quint8_avx2.onnx",
    ),
}
"""Of each, the first that exists is used. A quantised graph is a quarter of the size and thrice as fast."""


@dataclass(frozen=True)
class Pin:
    revision: str
    files: dict[str, tuple[str, str | None]]
    """For keys of `FILES`, the file's name and its SHA-256, if that is known. No other file is read."""


PINNED = {
    DEFAULT: Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            "tokenizer": (
                "tokenizer.json",
                "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
            ),
            "graph": (
                "onnx/model_quantized.onnx",
                "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
            ),
        },
    ),
    MULTILINGUAL: Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        {
            "tokenizer": (
                "tokenizer.json",
                "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
            ),
            "graph": ("onnx/model_quint8_avx2.onnx", None),
        },
    ),
}
"""The encoders that are used unasked, so that all workers embed alike whatever becomes of them on the hub."""

# Their model cards ask for this prefix wherever the embeddings are features, and no file of theirs says so.
_E5, _E5_PREFIX = re.compile(r"\be5-(small|base|large)(?!-instruct)", re.IGNORECASE), "query: "


def chosen_name() -> str | None:
    name = os.environ.get(SETTING, "").strip() or DEFAULT
    return None if name.lower() == "none" else name


def is_named() -> bool:
    """Whether the operator chose the encoder, which is then used for every language."""
    return bool(os.environ.get(SETTING, "").strip())


def is_english(encoder: TextEncoder) -> bool:
    """Whether it has the default's vocabulary, under whatever name."""
    return encoder.tokenizer.digest == PINNED[DEFAULT].files["tokenizer"][1]


def load_encoder(name: str, seconds: float) -> TextEncoder:
    """A download may take `seconds`. An encoder that cannot be had is an `InputError`."""
    try:
        folder = Path(name).expanduser()
        if folder.is_dir() or name.startswith(("/", ".", "~")):
            # A model file is passed around, so it does not hold a path.
            return _encoder(folder.resolve().name, _files(lambda file: folder / file))
        pin = PINNED.get(name)
        revision = pin.revision if pin else None
        return _encoder(name, from_hub(name, revision, lambda find: _files(find, pin), seconds))
    except (OSError, ValueError) as error:
        raise InputError(str(error).partition("\n")[0], code="text_encoder") from error


def is_configured(encoder: TextEncoder) -> bool:
    """Whether its files are those of an encoder that jobs here would use."""
    name, held = chosen_name(), {"graph": encoder.graph.digest, "tokenizer": encoder.tokenizer.digest}
    if name is None:
        return False
    if not is_named() and not is_english(encoder):
        name = MULTILINGUAL
    if pin := PINNED.get(name):
        matches = [pin.files[part][1] == digest for part, digest in held.items() if pin.files[part][1]]
        if not all(matches) or len(matches) == len(held):
            return all(matches)
    own = load_encoder(name, seconds=60)
    return (own.graph, own.tokenizer) == (encoder.graph, encoder.tokenizer)


def _files(find: Find, pin: Pin | None = None) -> dict[str, Path]:
    found = {}
    for part, names in ({part: (file,) for part, (file, _) in pin.files.items()} if pin else FILES).items():
        path = next((path for path in map(find, names) if path and path.is_file()), None)
        if path is None:
            if pin or part in ("tokenizer", "graph"):
                raise FileNotFoundError(f"It has no {' or '.join(names)}.")
            continue
        if pin and (digest := pin.files[part][1]) and hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise ValueError(f"Its {names[0]} has the wrong checksum. Delete {path.resolve()}.")
        found[part] = path
    return found


def _encoder(name: str, files: dict[str, Path]) -> TextEncoder:
    """With the pooling and prefix that Sentence Transformers' files give it."""
    pooling, prompts = _settings(files.get("pooling")), _settings(files.get("prompts"))
    named = prompts.get("prompts") or {}
    prefix = named.get(prompts.get("default_prompt_name")) or named.get("classification")
    encoder = TextEncoder.of(name, files["graph"].read_bytes(), files["tokenizer"].read_bytes())
    way = _pooling(pooling)
    return replace(
        encoder,
        layers=encoder.layers if way == "mean" else (),
        pooling=way,
        prefix=prefix or (_E5_PREFIX if _E5.search(name) else ""),
        pools_prefix=pooling.get("include_prompt", True),
    )


def _settings(path: Path | None) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path else {}


def _pooling(settings: dict[str, Any]) -> str:
    """It is stated as `pooling_mode: cls`, or as `pooling_mode_cls_token: true`."""
    flags = [key.split("_")[2] for key, is_on in settings.items() if "pooling_mode_" in key and is_on]
    stated = settings.get("pooling_mode") or flags or "mean"
    way = stated if isinstance(stated, str) else " and ".join(stated)
    if way not in POOLINGS:
        raise ValueError(f"Its pooling, {way}, is not one of {', '.join(POOLINGS)}.")
    return way
