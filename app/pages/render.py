"""The templates, their filters, and the Content-Security-Policy that lets a page fetch nothing."""

import base64
import hashlib
import re
from collections.abc import Mapping
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from steelyard.app.pages import naming
from steelyard.core.wording import METRIC_WORDS, apart, counted, in_words, interval, number, percent

_MARKED = re.compile(rf"({naming.QUOTED.pattern}|`[^`]+`)")


def message(text: str, names: Mapping[str, str] | None = None) -> Markup:
    """An error or a warning, with its options set as code and the user's text as it was typed."""

    def marked(part: str) -> Markup:
        if part.startswith("`"):
            return Markup("<code>{}</code>").format(part[1:-1])
        return Markup("\u201c<bdi>{}</bdi>\u201d").format(naming.unescaped(part)[1:-1])

    parts = enumerate(_MARKED.split(naming.with_conditions(text)))
    return Markup().join(
        marked(part) if at % 2 else escape(naming.with_names(part, names or {})) for at, part in parts
    )


def asset(*paths: str) -> Markup:
    """Style sheets or scripts of our own, to stand inside a page."""
    return Markup("".join(files("steelyard.app.pages").joinpath(path).read_text("utf-8") for path in paths))


def allowed(inline: str) -> str:
    """How a Content-Security-Policy names a style sheet or a script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("steelyard.app.pages", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["side_title"] = naming.side_title
templates.globals["metric_words"] = {name: words._asdict() for name, words in METRIC_WORDS.items()}
_FILTERS = (
    *(message, number, apart, percent, interval, counted, in_words),
    *(naming.duration, naming.moment, naming.cell, naming.with_names, naming.reading_note),
)
templates.filters |= {each.__name__: each for each in _FILTERS}
