"""Files of a model on the Hugging Face hub, from its cache or by a download that is watched."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeAlias

from steelyard.core import progress

Find: TypeAlias = Callable[[str], Path | None]
"""Gives a file by its name, or None if the model has none."""
Choose: TypeAlias = Callable[[Find], dict[str, Path]]

PATIENCE = 15.0
"""A download is given up when nothing has arrived for this many seconds."""
REPORTED_BYTES = 1 << 15


def from_hub(name: str, revision: str | None, choose: Choose, seconds: float) -> dict[str, Path]:
    """The files that `choose` picks. Their download may take `seconds`."""
    from huggingface_hub import try_to_load_from_cache

    never_asked = []

    def cached(file: str) -> Path | None:
        if (path := try_to_load_from_cache(name, file, revision=revision)) is None:
            never_asked.append(file)
        return Path(path) if isinstance(path, str) else None

    try:
        at_hand = choose(cached)
    except FileNotFoundError:
        return _Download(name, revision, choose).result(seconds)
    # The hub may have a file that would be picked first, and other workers would then embed otherwise.
    try:
        return _Download(name, revision, choose).result(seconds) if never_asked else at_hand
    except OSError:
        return at_hand


class _Download:
    """In a thread that can be left behind, since the hub's client retries for minutes where it is blocked."""

    def __init__(self, name: str, revision: str | None, choose: Choose) -> None:
        self._name, self._revision, self._share = name, revision, 0.0
        self._heard: float | None = time.monotonic()
        """None between transfers, when the client may be waiting for another job's download of the file."""
        self._paths: Future[dict[str, Path]] = Future()
        threading.Thread(target=self._run, args=[choose], daemon=True).start()

    def result(self, seconds: float) -> dict[str, Path]:
        started = time.monotonic()
        while not wait([self._paths], timeout=0.2).done:
            progress.report(self._share, f"downloading {self._name}")
            if (heard := self._heard) is not None and time.monotonic() - heard > PATIENCE:
                raise TimeoutError(f"The model hub sent nothing for {PATIENCE:g} seconds.")
            if time.monotonic() - started > seconds:
                raise TimeoutError("Its download would not fit in the time limit.")
        return self._paths.result()

    def _run(self, choose: Choose) -> None:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        # The client tells of progress once for each piece, and its own pieces take minutes on a slow link.
        constants.DOWNLOAD_CHUNK_SIZE = REPORTED_BYTES
        try:
            # Unlike a download, this fails at once where there is no network.
            get_hf_file_metadata(hf_hub_url(self._name, "tokenizer.json", revision=self._revision))
            self._paths.set_result(choose(self._fetch))
        except Exception as error:  # The client has errors of many kinds, and they all mean the same here.
            self._paths.set_exception(OSError(str(error)))

    def _fetch(self, file: str) -> Path | None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        download, self._heard = self, None

        class Watched(tqdm):  # type: ignore[misc]
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options)
                self.arrived, download._heard = 0.0, time.monotonic()

            def update(self, n: float | None = 1) -> Any:
                self.arrived += n or 0
                download._share, download._heard = min(self.arrived / (self.total or 1), 1), time.monotonic()
                return super().update(n)

        try:
            return Path(hf_hub_download(self._name, file, revision=self._revision, tqdm_class=Watched))
        except Exception as error:
            # A mirror's 404 lacks the header by which the client knows that a file is absent.
            response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            if response is None or response.status_code != 404:
                raise
            return None
