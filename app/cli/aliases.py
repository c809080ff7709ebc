"""`upload` and `alias`: storing a model, naming it, what a name stood for, and the way back."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from steelyard.app.cli import options
from steelyard.app.cli.backends import connect
from steelyard.app.cli.terminal import say, show_json, show_table, to_the_minute
from steelyard.app.client.payloads import checked_name

alias = Typer(no_args_is_help=True, help="Name a model, see what a name stood for, or roll it back.")

Name = Annotated[str, Argument(help="The alias.")]


@alias.command("set")
def set_alias(
    name: Name,
    model: Annotated[str, Argument(help="A model's id or file, or another alias.")],
    force: Annotated[bool, Option("--force", help=options.FORCE_HELP)] = False,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Make an alias, or move it to another model."""
    checked_name(name)
    is_file = model.endswith(".steelyard") and options.is_model_file(model)
    with connect(url, data_dir, create=is_file) as backend:
        stored = backend.upload_model(Path(model)) if is_file else model
        say(f"{name} now names {backend.set_alias(name, stored, force=force)}.")


def upload(
    model: Annotated[Path, Argument(help="A .steelyard file.")],
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Store a model's file in a service, and print its id."""
    with connect(url, data_dir, create=True) as backend:
        say(backend.upload_model(model))


@alias.command("list")
def list_aliases(
    as_json: options.AsJson = False, url: options.Url = None, data_dir: options.DataDir = None
) -> None:
    """List the aliases and their models."""
    with connect(url, data_dir) as backend:
        found = backend.aliases()
    return show_json(found) if as_json else show_table([("Alias", "Model"), *sorted(found.items())])


@alias.command()
def history(
    name: Name, as_json: options.AsJson = False, url: options.Url = None, data_dir: options.DataDir = None
) -> None:
    """List the models that an alias has named, newest first."""
    with connect(url, data_dir) as backend:
        steps = backend.alias_history(name)
    if as_json:
        return show_json(steps)
    rows = [[s["model"], to_the_minute(s["created_at"]), "rolled back" * s["rolled_back"]] for s in steps]
    show_table([["Model", "From (UTC)", ""], *rows])


@alias.command()
def rollback(name: Name, url: options.Url = None, data_dir: options.DataDir = None) -> None:
    """Move an alias back to the model before. Repeat to go further back."""
    with connect(url, data_dir) as backend:
        say(f"{name} now names {backend.rollback(name)}.")
