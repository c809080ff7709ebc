"""Renews the part of each reference page that the code declares: `python docs/generate.py`.

What stands above a page's marker is written by hand. So are the meanings in codes.md, which are kept.
"""

import ast
import inspect
import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import get_args

import typer

from steelyard.app.cli import cli
from steelyard.app.jobs.specs.request import Submitted
from steelyard.app.settings import Settings
from steelyard.core.features.encoders.base import SURPRISES
from steelyard.core.methods import METHODS

ROOT = Path(__file__).parents[1]
MARKER = "<!-- docs/generate.py writes the rest of this page. -->\n"
UNDESCRIBED = "TO BE DESCRIBED"
# Codes that reach their Notice or error through a variable.
INDIRECT = {
    "Notes": "class_missing_in_target class_without_target_labels constant_column id_like_column "
    f"interval_from_target label_leak {' '.join(SURPRISES)}",
    "Errors": "ambiguous_label interrupted job_crashed method_not_allowed repeated_source repeated_target "
    "unknown_dataset unsupported_media_type",
}


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def ticked(names):
    return ", ".join(f"`{name}`" for name in names)


def default(value):
    if value is None or value in ([], {}):
        return ""
    return f"`{value if isinstance(value, str | Path) else json.dumps(value)}`"


def properties(model):
    """Each field's name, default and meaning, with any choices."""
    schema = model.model_json_schema()
    for name, field in schema["properties"].items():
        choices = [choice for form in field.get("anyOf", [field]) for choice in form.get("enum", [])]
        meaning = field.get("description", "") + (f" One of {ticked(choices)}." if choices else "")
        if "description" in field:
            yield f"`{name}`", default(field.get("default")), meaning


def merged(owners):
    """One row for what several owners declare alike, with their names."""
    rows = defaultdict(list)
    for owner, declared in owners.items():
        for row in declared:
            rows[row].append(owner)
    return [[*row, "All" if len(names) == len(owners) else ", ".join(names)] for row, names in rows.items()]


def fields(_):
    jobs = {get_args(job.model_fields["kind"].annotation)[0]: properties(job) for job in get_args(Submitted)}
    return table(["Field", "Default", "Meaning", "Jobs"], sorted(merged(jobs)))


def settings(_):
    """The meanings are the docstrings under the fields, which the service need not parse at each start."""
    [declared] = ast.parse(inspect.getsource(Settings)).body
    meanings = {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(declared.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }
    rows = [
        [f"`STEELYARD_{name.upper()}`", "" if one.default_factory else default(one.default), meanings[name]]
        for name, one in Settings.model_fields.items()
    ]
    return table(["Variable", "Default", "Meaning"], rows)


def methods(_):
    parts = []
    for kind in sorted(METHODS, key=lambda kind: (-len(METHODS[kind]), kind)):
        named = dict(sorted(METHODS[kind].items()))
        summaries = [[f"`{name}`", f"`{one.__name__}`", one.summary()] for name, one in named.items()]
        params = merged({name: properties(one.params_model()) for name, one in named.items()})
        parts += [
            f"## `{kind}` methods\n",
            table(["Method", "Class", "Summary"], summaries),
            table(["Parameter", "Default", "Meaning", "Methods"], params),
        ]
    return "\n".join(parts)


def leaves(command, name=""):
    if not hasattr(command, "commands"):
        return {name.strip(): command}
    return {k: v for sub, one in command.commands.items() for k, v in leaves(one, f"{name} {sub}").items()}


def commands(_):
    usages, options = [], {}
    for name, command in leaves(typer.main.get_command(cli)).items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        named = [one for one in command.params if one not in arguments and not one.hidden]
        usage = " ".join([name, *(one.human_readable_name.upper() for one in arguments)])
        usages.append([f"`{usage}`", command.help.partition("\n")[0]])
        options[name] = [(ticked(one.opts + one.secondary_opts), one.help) for one in named]
    head = ["Option", "Meaning", "Commands"]
    return "\n".join(
        ["## Every command\n", table(["Command", "Does"], usages), table(head, sorted(merged(options)))]
    )


def codes_in(node):
    """The kind of the codes that a piece of source gives, and the expressions that may hold one."""
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "code":
        return "Errors", [node.value]
    if not isinstance(node, ast.Call):
        return "Errors", []
    called = ast.unparse(node.func).rpartition(".")[2]
    by_name = [keyword.value for keyword in node.keywords if keyword.arg == "code"]
    if called in ("Notice", "note"):
        return "Notes", by_name or node.args[:1]
    raises = re.fullmatch(r"\w*Error|Conflict|Forbidden|Failure|JobFailed|Unreachable|problem", called)
    return "Errors", by_name or (node.args[:2] if raises else [])


def declared_codes():
    found = {kind: set(names.split()) for kind, names in INDIRECT.items()}
    for path in [*(ROOT / "app").rglob("*.py"), *(ROOT / "core").rglob("*.py")]:
        for kind, values in map(codes_in, ast.walk(ast.parse(path.read_text()))):
            for value in values:
                for one in (value.body, value.orelse) if isinstance(value, ast.IfExp) else (value,):
                    if isinstance(one, ast.Constant) and re.fullmatch("[a-z_]+", str(one.value)):
                        found[kind].add(one.value)
    return found


def codes(old):
    parts = []
    for kind, names in declared_codes().items():
        section = old.partition(f"## {kind}\n")[2].partition("\n## ")[0]
        meanings = dict(re.findall(r"^\| `(\w+)` \| (.+) \|$", section, re.MULTILINE))
        rows = [[f"`{name}`", meanings.get(name, UNDESCRIBED)] for name in sorted(names)]
        parts += [f"## {kind}\n", table(["Code", "Meaning"], rows)]
    return "\n".join(parts)


PAGES = {ROOT / f"docs/reference/{f.__name__}.md": f for f in (fields, settings, methods, commands, codes)}


def renewed(page):
    written, _, old = page.read_text().partition(MARKER)
    return f"{written}{MARKER}\n{PAGES[page](old)}"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(renewed(page))
