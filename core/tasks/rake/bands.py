"""A margin's values that name ranges of a number, such as 18-34, 65+, under 18 or [0, 10)."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.tables.typing.levels import GAP, UNSEEN

_NUMBER = re.compile(r"(?:(?<![\w%.])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_BRACKETS = re.compile(r"^([\[(][^,;]+)[,;]([^,;]+[\])])$")


def read_bands(names: Sequence[str]) -> Floats | None:
    """Each band's least and greatest number. None unless all are ranges or numbers, and none overlap.

    No word is read: a name with one number and more to it is the lowest band or the highest.
    """
    texts = [_BRACKETS.sub(r"\1 to \2", name.strip()) for name in names]
    numbers = [[float(each.replace(",", "")) for each in _NUMBER.findall(text)] for text in texts]
    if not numbers or any(len(own) not in (1, 2) or own[0] > own[-1] for own in numbers):
        return None
    bands = np.array([_band(text, own, numbers) for text, own in zip(texts, numbers, strict=True)])
    for below, above in pairwise(np.argsort(bands[:, 0], kind="stable")):
        if bands[below, 1] > bands[above, 0]:
            return None
        if bands[below, 1] == bands[above, 0] and texts[above][0].isalpha() and bands[above, 1] == np.inf:
            bands[above, 0] = np.nextafter(bands[above, 0], np.inf)  # 55-64 and then over 64.
        # An age of 34.5 is in 18-34, and a shared end belongs to the upper band.
        if bands[above, 0] - bands[below, 1] <= 1:
            bands[below, 1] = np.nextafter(bands[above, 0], -np.inf)
    return bands


def _band(text: str, own: list[float], numbers: list[list[float]]) -> tuple[float, float]:
    low, high, is_strict = own[0], own[-1], "=" not in text
    if len(own) == 1 and not _NUMBER.fullmatch(text):
        others = [each[0] for each in numbers if each is not own]
        is_marked_top = bool(re.search("[+>≥]", text))
        if re.search("[<≤]", text) or (not is_marked_top and low <= min(others, default=-np.inf)):
            low = -np.inf
        else:
            high = np.inf
    if text.startswith("(") or (text.startswith(">") and is_strict):
        low = np.nextafter(low, np.inf)
    if text.endswith(")") or ("<" in text and is_strict):
        high = np.nextafter(high, -np.inf)
    return low, high


def band_codes(values: Floats, bands: Floats) -> Ints:
    """Each number's band, coded as a category's levels are."""
    order = np.argsort(bands[:, 0])
    codes = order[np.searchsorted(bands[order, 0], values, "right") - 1]
    is_inside = (values >= bands[codes, 0]) & (values <= bands[codes, 1])
    return np.where(is_inside, codes, np.where(np.isnan(values), GAP, UNSEEN))
