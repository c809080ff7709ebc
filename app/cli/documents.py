"""`style` and `tamar`: the jobs whose inputs are no tables."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from steelyard.app.cli import options
from steelyard.app.cli.running import start
from steelyard.app.client.files import media_type
from steelyard.app.client.payloads import checked_name


def style(
    source: Annotated[str, Argument(help="The image that gives the style.")],
    target: Annotated[str, Argument(help="The image that gives the content.")],
    out: Annotated[
        Path | None, Option("--out", "-o", help="Where to save the image.", show_default="TARGET.styled.png")
    ] = None,
    param: options.Params = None,
    time_limit: options.TimeLimit = None,
    seed: options.Seed = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Repaint the target image in the style of the source image."""
    out, params = out or Path(f"{Path(target).stem}.styled.png"), options.method_params(param)
    media_type(out, {".png": "image/png"})
    with start([source, target], out, url, data_dir) as run:
        images = {"source": run.ids[source], "target": run.ids[target]}
        run.job("style", **images, params=params, time_limit=time_limit, seed=seed)


def tamar(
    targets: Annotated[list[str], Argument(metavar="TARGET...", help="The target's .db files.")],
    source: Annotated[
        str | None, Option(help="The .mln to transfer. Without it, learn from scratch.")
    ] = None,
    declarations: Annotated[
        str | None, Option(help="The .mln that declares the target's predicates.")
    ] = None,
    out: Annotated[
        Path, Option("--out", "-o", help="Where to save the model. A name in .mln gives the network as text.")
    ] = Path("model.steelyard"),
    alias: Annotated[str | None, Option(help="A name to serve the model under.")] = None,
    param: options.Params = None,
    time_limit: options.TimeLimit = None,
    seed: options.Seed = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Move a Markov logic network to the target's databases."""
    networks = {name: given for name, given in [("source", source), ("declarations", declarations)] if given}
    params, alias = options.method_params(param), alias and checked_name(alias)
    with start([*networks.values(), *targets], out, url, data_dir) as run:
        inputs = {name: run.ids[given] for name, given in networks.items()}
        databases = [run.ids[given] for given in targets]
        run.job("tamar", alias, **inputs, target=databases, params=params, time_limit=time_limit, seed=seed)
