"""`serve` and `worker`. Each starts the fork server first, so that the two import side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steelyard.app.cli.options import DataDir
from steelyard.app.errors import StartupError
from steelyard.app.jobs import forks

if TYPE_CHECKING:
    from steelyard.app.settings import Settings


def serve(
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs STEELYARD_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    data_dir: DataDir = None,
    worker: Annotated[bool, typer.Option(help="Run jobs in this process too.")] = True,
) -> None:
    """Start the service."""
    if worker:
        forks.start_early("steelyard.__main__")
    from steelyard.app import server

    server.serve(load_settings(data_dir), host, port, with_worker=worker)


def worker(data_dir: DataDir = None) -> None:
    """Run jobs from the service's database."""
    forks.start_early("steelyard.__main__")
    from steelyard.app import server

    server.work(load_settings(data_dir))


def load_settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from steelyard.app.settings import Settings

    try:
        return Settings() if data_dir is None else Settings(data_dir=data_dir)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]).upper().removeprefix("STEELYARD_")
        raise StartupError(f"STEELYARD_{name}: {fault['msg']}.") from None
