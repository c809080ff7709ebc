"""`train`, `weigh`, `suggest` and `generate`, which take the same tables and nearly the same options."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from steelyard.app.cli import options
from steelyard.app.cli.running import start
from steelyard.app.client.files import TABLE_TYPES, check_output, media_type
from steelyard.app.client.payloads import checked_name
from steelyard.core.errors import InputError
from steelyard.core.tables.references import as_url


def _column(help: str, metavar: str = "COLUMN", *, hidden: bool = False) -> Any:
    return Option(metavar=metavar, help=help, hidden=hidden, rich_help_panel="Columns and rows")


def _where(side: str) -> Any:
    return _column(f"Keep the {side}'s rows that have this value. Repeat for more.", "COLUMN=VALUE")


def _stem(table: str) -> str:
    """For a glob its folder's, and for a database its table's."""
    return Path(re.sub(r"/[^/]*\*.*", "", table).rpartition("?table=")[2]).stem or "table"


def _command(name: str, kind: str, default_out: str, summary: str) -> Callable[..., None]:
    trains, weighs, suggests, generates = (kind == one for one in ("train", "weights", "suggest", "generate"))
    fits = trains or suggests
    shown_out = default_out.format(source="SOURCE", target="TARGET")

    def command(
        tables: Annotated[
            list[str],
            typer.Argument(
                metavar="SOURCE... TARGET",
                help="Files, folders, URLs or ids. The last is the target.",
            ),
        ],
        label: Annotated[str | None, Option(help="The column to predict, which is never a feature.")] = None,
        add_target: Annotated[
            list[str] | None,
            Option(metavar="FILE", help="New labels by --id-column, or more target rows. Repeat for more."),
        ] = None,
        margins: Annotated[
            str | None,
            Option(
                metavar="FILE", help="A population's shares and means, in place of TARGET.", hidden=not weighs
            ),
        ] = None,
        outcomes: Annotated[
            list[str] | None,
            Option(metavar="COLUMN,...", help="Columns whose weighted means to give.", hidden=not weighs),
        ] = None,
        costs: Annotated[
            str | None,
            Option(metavar="JSON", help='{"ACTUAL": {"PREDICTED": COST}}, or a file of it.', hidden=not fits),
        ] = None,
        out: Annotated[
            Path | None, Option("--out", "-o", help="Where to save the result.", show_default=shown_out)
        ] = None,
        output: Annotated[
            str | None, Option(metavar="FOLDER", help=options.OUTPUT_HELP, hidden=not weighs)
        ] = None,
        rows: Annotated[int | None, Option(help=f"How many to {kind}.", hidden=trains or weighs)] = None,
        alias: Annotated[
            str | None, Option(help="A name to serve the model under.", hidden=not trains)
        ] = None,
        against: Annotated[
            str | None, Option(metavar="MODEL", help="A stored model to compare with.", hidden=not trains)
        ] = None,
        force: Annotated[bool, Option("--force", help=options.FORCE_HELP, hidden=not trains)] = False,
        task: Annotated[str | None, Option(help="classification or regression, if that is unclear.")] = None,
        method: Annotated[
            str | None, Option(help="The method.", show_default="auto", hidden=generates)
        ] = None,
        learner: Annotated[str | None, Option(help="For methods that take one.", hidden=generates)] = None,
        param: options.Params = None,
        metric: Annotated[
            str | None, Option(help="What `auto` optimises and reports.", hidden=not fits)
        ] = None,
        time_limit: options.TimeLimit = None,
        seed: options.Seed = None,
        feature: Annotated[list[str] | None, _column("Use only these. Repeat for more.")] = None,
        ignore: Annotated[list[str] | None, _column("Leave out. Repeat for more.")] = None,
        id_column: Annotated[str | None, _column("Names the rows in results and in new labels.")] = None,
        weight_column: Annotated[str | None, _column("Prior row weights.", hidden=generates)] = None,
        group_column: Annotated[str | None, _column("Rows with one value stay in one fold.")] = None,
        time_column: Annotated[
            list[str] | None,
            _column("When each row happened. Repeat for a year and a month.", hidden=not fits),
        ] = None,
        site_column: Annotated[
            str | None,
            _column("One model answers each row for its site. One table is then enough.", hidden=not fits),
        ] = None,
        segment: Annotated[
            list[str] | None,
            _column("Estimate the label's mean for each value. Repeat for more.", hidden=not fits),
        ] = None,
        mapping: Annotated[
            str | None,
            _column("The source's columns in the target's terms, or a file of it. {} infers none.", "JSON"),
        ] = None,
        source_where: Annotated[list[str] | None, _where("source")] = None,
        target_where: Annotated[list[str] | None, _where("target")] = None,
        read: options.Read = None,
        url: options.Url = None,
        data_dir: options.DataDir = None,
    ) -> None:
        if len(tables) < 2 and margins is None and site_column is None:
            raise InputError(
                f"Name a source and a target{', or --margins' * weighs}. "
                "One file may be both, with --source-where and --target-where."
            )
        if (alias and not trains) or (rows is not None and (trains or weighs)):
            raise InputError("--alias is only for train, and --rows only for suggest and generate.")
        if ((margins or outcomes) and not weighs) or (costs and not fits):
            raise InputError(
                "--margins and --outcomes are only for weigh, and --costs for train and suggest."
            )
        if output and (out or not weighs):
            raise InputError("--output is only for weigh and predict, in place of --out.")
        if margins is not None and (len(tables) > 1 or add_target or target_where):
            raise InputError("--margins takes the place of a target, so name only the table to weigh.")
        alias, added = alias and checked_name(alias), add_target or []
        sources, target = (tables, "") if margins is not None else (tables[:-1] or tables, tables[-1])
        if out is None:
            out = Path(default_out.format(source=_stem(sources[0]), target=_stem(target)))
            if suggests and out.exists():
                raise InputError(f"{out} exists, and may hold your labels. Name a new file with --out.")
        check_output(out, [one for one in (margins, costs, mapping) if one and not options.is_json(one)])
        population, mistakes = options.margins(margins), options.json_or_file("--costs", costs)
        terms = options.json_or_file("--mapping", mapping)
        if not trains:
            media_type(out, TABLE_TYPES)
        of_source = options.grouped("--source-where", source_where)
        of_target = options.grouped("--target-where", target_where)
        params = options.method_params(param) | ({} if rows is None else {"rows": rows})
        with start([*tables, *added], out, url, data_dir, **options.read_options(read)) as run:
            first = {"dataset": run.ids[target], "where": of_target} if target else None
            sides: dict[str, Any] = {
                "source": [{"dataset": run.ids[source], "where": of_source} for source in sources],
                "target": [first, *(run.ids[one] for one in added)] if added else first,
            }
            if len(tables) == 1 and margins is None and not of_target:
                sides = {"source": [*sides["source"], *(run.ids[one] for one in added)]}
            run.job(
                kind,
                alias,
                force,
                **sides,
                margins=population,
                outcomes=options.names(outcomes),
                output=output and as_url(output),
                costs=mistakes,
                against=against,
                label=label,
                task=task,
                method=method,
                learner=learner,
                params=params,
                metric=metric,
                time_limit=time_limit,
                seed=seed,
                features=feature or None,
                ignore=ignore or None,
                id_column=id_column,
                weight_column=weight_column,
                group_column=group_column,
                time_column=time_column or None,
                site_column=site_column,
                segments=segment or None,
                mapping=terms,
            )

    command.__name__, command.__doc__ = name, summary
    return command


train = _command(
    "train", "train", "model.steelyard", "Train a model for the target, and say if the source helped."
)
weigh = _command(
    "weigh",
    "weights",
    "{source}.weights.csv",
    "Weigh the source's rows to resemble the target, or to meet margins.",
)
suggest = _command("suggest", "suggest", "{target}.suggested.csv", "Choose target rows to label next.")
generate = _command(
    "generate", "generate", "{target}.generated.csv", "Generate labelled rows like the target's."
)
