"""The text encoder that STEELYARD_TEXT_ENCODER names, from a folder, the local cache or the model hub."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from steelyard.core import progress
from steelyard.core.errors import InputError
from steelyard.core.features.text.sentence_encoder import TextEncoder

SETTING, DEFAULT = "STEELYARD_TEXT_ENCODER", "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
GRAPHS = "onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"
"""The first that exists is used. The quantised one is a quarter of the size and over three times as fast."""
PATIENCE = 15.0
"""A download is given up when nothing has arrived for this many seconds."""


def chosen_name() -> str | None:
    name = os.environ.get(SETTING, "").strip() or DEFAULT
    return None if name.lower() == "none" else name


def load_encoder(name: str, seconds: float) -> TextEncoder:
    """A download may take `seconds`. An encoder that cannot be had is an `InputError`."""
    try:
        folder = Path(name).expanduser()
        is_folder = folder.is_dir() or name.startswith(("/", ".", "~"))
        paths = _files(lambda file: folder / file) if is_folder else _from_hub(name, seconds)
        graph, tokenizer = (path.read_bytes() for path in paths)
    except (OSError, ValueError) as error:
        raise InputError(str(error).partition("\n")[0], code="text_encoder") from error
    # A model file is passed around, so it does not hold a path.
    return TextEncoder.of(folder.resolve().name if is_folder else name, graph, tokenizer)


def _files(find: Callable[[str], Path | None]) -> tuple[Path, Path]:
    def first(*files: str) -> Path:
        if found := next((path for path in map(find, files) if path and path.is_file()), None):
            return found
        raise FileNotFoundError(f"It has no {' or '.join(files)}.")

    tokenizer = first(TOKENIZER)
    return first(*GRAPHS), tokenizer


def _from_hub(name: str, seconds: float) -> tuple[Path, Path]:
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> Path | None:
        path = try_to_load_from_cache(name, file)
        if path is None and file in GRAPHS:
            # The hub was never asked for this graph, and may have it. Another would give other models.
            raise FileNotFoundError
        return Path(path) if isinstance(path, str) else None

    try:
        return _files(cached)
    except FileNotFoundError:
        return _Download(name).result(seconds)


class _Download:
    """In a thread that can be left behind, since the hub's client retries for minutes where it is blocked."""

    def __init__(self, name: str) -> None:
        self._name, self._done, self._total, self._heard = name, 0.0, 0.0, time.monotonic()
        self._paths: Future[tuple[Path, Path]] = Future()
        threading.Thread(target=self._run, daemon=True).start()

    def result(self, seconds: float) -> tuple[Path, Path]:
        started = time.monotonic()
        while not wait([self._paths], timeout=0.2).done:
            progress.report(min(self._done / (self._total or 1), 1), f"downloading {self._name}")
            if time.monotonic() - self._heard > PATIENCE:
                raise TimeoutError(f"The model hub sent nothing for {PATIENCE:g} seconds.")
            if time.monotonic() - started > seconds:
                raise TimeoutError("Its download would not fit in the time limit.")
        return self._paths.result()

    def _run(self) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        try:
            # Unlike a download, this fails at once where there is no network.
            get_hf_file_metadata(hf_hub_url(self._name, TOKENIZER))
            self._paths.set_result(_files(self._fetch))
        except Exception as error:  # The client has errors of many kinds, and they all mean the same here.
            self._paths.set_exception(OSError(str(error)))

    def _fetch(self, file: str) -> Path | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from huggingface_hub.utils.tqdm import tqdm

        download, self._done, self._heard = self, 0, time.monotonic()

        class Watched(tqdm):  # type: ignore[misc]
            def update(self, n: float | None = 1) -> Any:
                download._done += n or 0
                download._total, download._heard = self.total or 0, time.monotonic()
                return super().update(n)

        try:
            return Path(hf_hub_download(self._name, file, tqdm_class=Watched))
        except RemoteEntryNotFoundError:
            return None
