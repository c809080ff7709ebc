"""The `steelyard` command. Each command imports what it needs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steelyard.app.errors import StartupError
from steelyard.app.jobs import forks

if TYPE_CHECKING:
    from steelyard.app.settings import Settings

cli = typer.Typer(
    help="Instance-based transfer learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DataDir = Annotated[
    Path | None, typer.Option(help="Where the SQLite database lives.", show_default="steelyard-data")
]


@cli.command()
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
        forks.start_early()
    from steelyard.app import server

    server.serve(_settings(data_dir), host, port, with_worker=worker)


@cli.command()
def worker(data_dir: DataDir = None) -> None:
    """Run jobs from the service's database."""
    forks.start_early()
    from steelyard.app import server

    server.work(_settings(data_dir))


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from steelyard.app.settings import Settings

    try:
        return Settings() if data_dir is None else Settings(data_dir=data_dir)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]).upper().removeprefix("STEELYARD_")
        raise StartupError(f"STEELYARD_{name}: {fault['msg']}.") from None


def main() -> None:
    try:
        cli()
    except StartupError as error:
        sys.exit(f"steelyard: {error}")
