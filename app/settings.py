"""The operator's settings, read from STEELYARD_* variables."""

import base64
import contextlib
import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import joblib
import psutil
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from steelyard.core.tables.references.urls import Address, AllowedUrls

MEGABYTE = 1 << 20


def _split(keys: object) -> object:
    return keys.replace(",", " ").split() if isinstance(keys, str) else keys


def _signing_keys(secret: SecretStr | None) -> list[bytes]:
    """The standard's libraries read any secret as base64. Without `whsec_`, a receiver may use its bytes."""
    text = secret.get_secret_value() if secret else ""
    keys = [] if text.startswith("whsec_") else [text.encode()]
    with contextlib.suppress(ValueError):
        keys.append(base64.b64decode(text.removeprefix("whsec_") + "=="))
    return [key for key in keys if key]


def _outer_threads() -> int | None:
    """OpenMP takes a list, with a number for each level of nesting."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) or None if first.isdecimal() else None


def _address(url: str) -> str:
    return str(Address.of(url))


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]
Urls = Annotated[list[Annotated[str, AfterValidator(_address)]], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STEELYARD_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    data_dir: Path = Path("steelyard-data")
    """The folder of the SQLite database. `--data-dir` sets it too."""
    database_url: SecretStr | None = None
    """A Postgres database in place of SQLite, such as `postgresql://user:password@host/name`."""
    api_keys: Keys = []
    """Keys with full access."""
    predict_keys: Keys = []
    """Keys that may only describe a model, and predict or score rows that they send."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """`WARNING` stops the line for each request."""
    callback_urls: Annotated[list[AnyHttpUrl], NoDecode, BeforeValidator(_split)] = []
    """The URLs under which callbacks may go."""
    callback_secret: SecretStr | None = Field(default=None, validate_default=True)
    """The key that signs callbacks."""
    data_urls: Urls = []
    """The URLs under which tables may be read by reference."""
    output_urls: Urls = []
    """The `s3://` and `file://` URLs under which jobs may write their `output`."""

    max_upload_mb: PositiveFloat = 1024
    """The largest request body. Bodies are streamed to a file in `TMPDIR`."""
    max_prediction_rows: PositiveInt = 5_000_000
    """The most rows in one call of predict, score or evaluate."""
    max_queued_jobs: PositiveInt = 1000
    """How many jobs may wait. Further ones get a 429."""
    model_cache_mb: PositiveFloat = 1024
    """Memory for the models that one API process keeps loaded. A shared text encoder counts once."""
    request_memory_mb: PositiveFloat = 768
    """Memory for the requests in one API process."""
    request_wait: PositiveFloat = 45
    """Seconds that a request may wait for memory before a 503. Proxies commonly give up after a minute."""

    slots: PositiveInt = Field(default_factory=lambda: min(4, max(1, joblib.cpu_count() // 2)))
    """Jobs that a worker runs at once: by default half the cores, from 1 to 4. Give all workers the same,
    since the last to start sets it for the queue."""
    job_threads: PositiveInt | None = Field(default_factory=_outer_threads)
    """Threads for each job: by default `OMP_NUM_THREADS`, or cores / slots. On large tables, a seed repeats
    a result exactly only with the same number."""
    job_time_limit: PositiveFloat = 6 * 3600
    """Seconds after which a job is stopped."""
    job_memory_mb: PositiveFloat | None = None
    """Resident memory at which a job is stopped: by default 80% of the machine's or container's / slots."""
    worker_timeout: PositiveFloat = 10
    """Seconds of silence after which a worker's jobs are taken over."""

    @field_validator("callback_secret")
    @classmethod
    def _can_sign(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if info.data.get("callback_urls") and not _signing_keys(secret):
            raise ValueError("it must be set, to sign the callbacks that STEELYARD_CALLBACK_URLS allows")
        return secret

    @property
    def callback_keys(self) -> list[bytes]:
        return _signing_keys(self.callback_secret)

    @property
    def may_read(self) -> AllowedUrls:
        return AllowedUrls.of("STEELYARD_DATA_URLS", self.data_urls)

    @property
    def may_write(self) -> AllowedUrls:
        return AllowedUrls.of("STEELYARD_OUTPUT_URLS", self.output_urls)

    @property
    def url(self) -> str:
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.resolve() / 'steelyard.db'}"

    @property
    def threads_per_job(self) -> int:
        return self.job_threads or max(1, int(joblib.cpu_count()) // self.slots)

    @property
    def bytes_per_job(self) -> float:
        if self.job_memory_mb is not None:
            return self.job_memory_mb * MEGABYTE
        return 0.8 * machine_bytes() / self.slots


@cache
def machine_bytes(groups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> int:
    """The machine's memory, or the least cap on this process's control group, as in a container."""
    files = [groups / "memory.max", groups / "memory/memory.limit_in_bytes"]
    for line in own.read_text().splitlines() if own.exists() else []:
        if line.startswith("0::/"):
            group = Path(line.removeprefix("0::/"))
            files += [groups / folder / "memory.max" for folder in (group, *group.parents)]
    caps = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return min([psutil.virtual_memory().total, *(int(cap) for cap in caps if cap.isdecimal())])
