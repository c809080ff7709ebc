"""`alias`: which model a name stands for, which it stood for, and the way back."""

from typing import Annotated

from typer import Argument, Typer

from steelyard.app.cli import options
from steelyard.app.cli.backends import connect
from steelyard.app.cli.terminal import say, show_json, show_table, to_the_minute
from steelyard.app.client.payloads import checked_name
from steelyard.core.errors import InputError

alias = Typer(no_args_is_help=True, help="Name a model, see what a name stood for, or roll it back.")

Name = Annotated[str, Argument(help="The alias.")]


@alias.command("set")
def set_alias(
    name: Name,
    model: Annotated[str, Argument(help="A model's id, or another alias.")],
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Make an alias, or move it to another model."""
    if model.endswith(".steelyard") and options.is_model_file(model):
        raise InputError(f"{model} is a file. Give the mdl_... that train printed, or another alias.")
    with connect(url, data_dir) as backend:
        say(f"{name} now names {backend.set_alias(checked_name(name), model)}.")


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
