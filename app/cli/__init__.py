"""The `steelyard` command. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, cast

import typer
from typer.core import TyperGroup

import steelyard
from steelyard.app.cli import aliases, demo, documents, predicting, results, serving, tabular
from steelyard.app.cli.terminal import OPTIONS, as_options
from steelyard.app.printable import printable
from steelyard.core.errors import SteelyardError

OBJECTS_BETWEEN_COLLECTIONS = 200_000

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

PANELS: dict[str, list[Callable[..., None]]] = {
    "Run a job": [
        demo.demo,
        tabular.train,
        tabular.weigh,
        tabular.suggest,
        tabular.generate,
        documents.style,
        documents.tamar,
    ],
    "Use its results": [
        predicting.predict,
        predicting.evaluate,
        predicting.drift,
        predicting.score,
        results.jobs,
        results.report,
        aliases.upload,
    ],
    "Run the service": [serving.serve, serving.worker],
}
for panel, commands in PANELS.items():
    for command in commands:
        cli.command(rich_help_panel=panel)(command)
cli.add_typer(aliases.alias, name="alias", rich_help_panel="Use its results")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"steelyard {steelyard.__version__}")
        raise typer.Exit


@cli.callback()
def _steelyard(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Instance-based transfer learning. Commands need no service, and use one only if --url names it."""


def _field_options(group: TyperGroup) -> set[str]:
    """A name such as `rows`, which one command takes as an argument, is not surely another's option."""
    names = {name for command in group.commands.values() for one in command.params for name in one.opts}
    return {name for name in names if name.startswith("--") and name[2:] not in names}


def main(arguments: Sequence[str] | None = None) -> None:
    # Looking for cycles among the imported modules, again and again, took a quarter of a command's time.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    command = cast(TyperGroup, typer.main.get_command(cli))
    OPTIONS.update(_field_options(command))
    try:
        command(arguments, prog_name="steelyard")
    except SteelyardError as error:
        sys.exit(f"steelyard: {as_options(printable(error))}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        sys.exit(f"steelyard: {printable(cause)}")
