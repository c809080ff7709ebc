"""Matplotlib figures as inline SVG that the page's style sheet dresses. A figure's point is a CSS pixel."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steelyard.app.printable import printable

SOURCE, WEIGHTED, TARGET = "#9aa5b4", "#2b7bd6", "#e8710a"
FONT_PIXELS, LETTER_PIXELS = 12, 7

_STYLE: dict[Any, Any] = {
    # Text stays text, which the browser draws in any script, and a dollar sign starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": FONT_PIXELS,
    "axes.edgecolor": SOURCE,
    "axes.axisbelow": True,
    "grid.color": SOURCE,
    "grid.alpha": 0.3,
    "lines.linewidth": 2,
    "savefig.transparent": True,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}
_lock = threading.Lock()


@contextmanager
def drawing() -> Iterator[None]:
    """Matplotlib's settings are global, so one thread draws at a time."""
    warnings.filterwarnings("ignore", "Glyph .* missing from")
    with _lock, matplotlib.style.context(["default", _STYLE]):
        yield


def new_axes(width: float, height: float, left: float, right: float = 22) -> Axes:
    """Margins are fixed, because a layout engine would draw everything twice."""
    top, bottom = 8, 26
    place = left / width, bottom / height, 1 - (left + right) / width, 1 - (top + bottom) / height
    return Figure((width / 72, height / 72)).add_axes(place)


def shorten(text: object, letters: int) -> str:
    kept = ""
    for character in printable(text):
        if width_of(kept + character) > letters:
            return kept[:-1] + "\N{HORIZONTAL ELLIPSIS}"
        kept += character
    return kept


def width_of(text: str) -> float:
    """In ordinary letters."""
    return sum(1.8 if unicodedata.east_asian_width(c) in "WF" else 1.25 if c.isupper() else 1 for c in text)


def as_svg(axes: Axes, description: str) -> Markup:
    file = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file, format="svg")
    drawn = ElementTree.fromstring(file.getvalue())
    drawn.attrib = {"viewBox": drawn.attrib["viewBox"], "role": "img", "aria-label": printable(description)}
    for element in drawn.iter():
        element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
        element.tag = element.tag.rpartition("}")[2]
        # The Content-Security-Policy forbids inline styles, and SVG has an attribute for each.
        rules = (rule.partition(":") for rule in element.attrib.pop("style", "").split(";") if rule)
        styles = {name.strip(): value.strip() for name, _, value in rules if "font" not in name}
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()} | styles
        if element.tag == "g":
            element.attrib.pop("id", None)  # Every figure uses the same ones.
    return Markup(ElementTree.tostring(drawn, "unicode"))
