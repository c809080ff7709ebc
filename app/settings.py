"""The operator's settings, read from STEELYARD_* variables."""

from pathlib import Path
from typing import Annotated, Literal

import joblib
import psutil
from pydantic import AliasChoices, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEGABYTE = 1 << 20


def _split(keys: object) -> object:
    return keys.replace(",", " ").split() if isinstance(keys, str) else keys


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STEELYARD_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    data_dir: Path = Path("steelyard-data")
    database_url: SecretStr | None = None
    api_keys: Keys = []
    predict_keys: Keys = []
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    max_upload_mb: PositiveFloat = 1024
    max_prediction_rows: PositiveInt = 5_000_000
    max_queued_jobs: PositiveInt = 1000
    model_cache_mb: PositiveFloat = 1024

    slots: PositiveInt = Field(default_factory=lambda: min(4, max(1, joblib.cpu_count() // 2)))
    job_threads: PositiveInt | None = Field(
        default=None, validation_alias=AliasChoices("STEELYARD_JOB_THREADS", "OMP_NUM_THREADS")
    )
    job_time_limit: PositiveFloat = 6 * 3600
    job_memory_mb: PositiveFloat | None = None
    worker_timeout: PositiveFloat = 10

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
        return 0.8 * psutil.virtual_memory().total / self.slots
