"""Columns that tell where a row was filed rather than what it is like: keys, running numbers, time stamps.

For a number, lying far apart in source and target is never enough, since a real trait can do that, and must
then be reported as missing overlap. The values decide; a name counts only where they fit both readings.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from steelyard.core.arrays import Floats
from steelyard.core.tables.names import title_of
from steelyard.core.tables.table import ColumnType
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.levels import count_values, fold
from steelyard.core.tables.typing.words import word_count

KEY, STAMP = "a key", "a time stamp on which source and target hardly overlap"
RUNNING_NUMBER, FILE_MARK = "a running number", "the same throughout each data set"
DOMAIN_NAME = "a category in which the target has only a few values of its own, such as its site"

ENOUGH_ROWS = 20
"""Fewer values than this may all differ by chance."""
MAX_DOMAIN_NAMES, NEARLY_ALL = 20, 0.95
BY_CHANCE = 1e-5
YEARS, YEAR = (1800, 2050), 365.2425 * 86_400
FILING_YEARS, FILED_SINCE = 15, 1980
"""Records mostly cover fewer years than this, and later ones. Dates of birth or building do not."""
UNIX_TIMES = [(9e8 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]

_NAMED_KEY = re.compile(r"^(id|uuid|guid)\b|\b(id|uuid|guid|pk)$|^(index|idx|row ?(id|no|num)?|unnamed 0)$")
_MAYBE_KEY = re.compile(r"(\b(key|no|nr|num|number|code|ref|serial|seq|account)|(er|nt|rd)id)$")
_NAMED_UNIT = re.compile(r"^(patient|subject|participant|person|customer|client|user|member|household)$")
_NAMED_STAMP = re.compile(r"\b(time ?stamp|date ?time)\b|\w (at|ts)$")
_FILING_DATE = re.compile(
    r"^(year|yr|date|day|time)$|\b(time ?stamp|created|updated|sale|sold|survey|fiscal)\b"
)
_DATED_TRAIT = re.compile(r"birth|\b(born|dob|yob|buil[dt]|constr|manufact|model|vintage|found|graduat)")
_NAMED_TRAIT = re.compile(
    r"\b(product|model|make|brand|type|kind|category|species|variety|colou?r|material)\b"
)


def is_named_as_key(name: str) -> bool:
    return bool(_NAMED_KEY.search(title_of(name)) or _MAYBE_KEY.search(title_of(name)))


def why_id_like(name: str, kind: ColumnType, columns: Sequence[pa.ChunkedArray]) -> str | None:
    """What the column is, if it is no trait of its rows. `columns` are the sources', then the target's."""
    if kind == "vector":
        return None
    *sources, target = (column.drop_null() for column in columns)
    sources = [column for column in sources if len(column)]
    if not sources or not len(target):
        return None
    if all(is_constant([column]) for column in columns) and len(target) > 1:
        return FILE_MARK if all(column[0].as_py() != target[0].as_py() for column in sources) else None
    title = title_of(name)
    if kind in ("category", "text"):
        if _are_keys(title, [*sources, target]):
            return KEY
        return DOMAIN_NAME if kind == "category" and _names_domain(title, sources, target) else None
    return None if kind == "boolean" else _why_numbers(title, kind, [*sources, target])


def recurs_as_key(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether numbers in one range recur within the target but not in the source, as a patient's does.

    A trait of a customer or a district does so too. It stays a feature, and its rows still belong together.
    """
    if not all(pa.types.is_integer(column.type) for column in columns):
        return False
    parts = [as_floats(column.drop_null()) for column in columns]
    return _recur_on_one_side(parts) and not _apart(parts)


def _recur_on_one_side(parts: Sequence[Floats]) -> bool:
    if not ENOUGH_ROWS <= len(target := np.unique(parts[-1])) <= len(parts[-1]) / 1.5:
        return False
    source = np.concatenate(parts[:-1])
    return bool(len(source) and np.isin(target, source).mean() < 0.1)


def is_constant(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether all the cells are equal, a gap being a value like any other."""
    if pa.types.is_list(columns[0].type):
        return all(is_constant([as_text(c[:rows]) for c in columns]) for rows in (10, max(map(len, columns))))
    if any(len(pc.unique(column[:100])) > 1 for column in columns):
        return False
    return len({value for column in columns for value in pc.unique(column)[:2].to_pylist()}) == 1


def is_short_text(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether a category is made of phrases that seldom recur, so that only their words can teach."""
    rows = sum(map(len, columns))
    return (
        rows >= ENOUGH_ROWS
        and _is_prose(columns)
        and sum(len(pc.unique(one)) for one in columns) > 0.9 * rows
    )


def _apart(parts: Sequence[Floats]) -> bool:
    """Whether most of the target lies before or after all but the sources' stray values."""
    low, high = np.quantile(np.concatenate(parts[:-1]), [0.002, 0.998])
    return bool(np.mean((parts[-1] < low) | (parts[-1] > high)) > 0.5)


def _are_stamps(title: str, kind: ColumnType, parts: Sequence[Floats], whole: bool) -> bool:
    """Whether the values say when a row was filed, as against when its subject was born or built."""
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    if kind == "datetime":
        # Dates in a time zone all have one time of day, or two with summer time.
        if len(np.unique(parts[0] % 86_400)) > 2:
            return True
        years = [1970 + part / YEAR for part in parts]
    elif whole and (unit := _year_unit(parts, low, high)):
        years = [part // unit for part in parts]
    else:
        is_unix_time = any(first <= low and high <= last for first, last in UNIX_TIMES)
        in_order = is_unix_time and (whole or "time" in title or bool((np.diff(parts[0]) >= 0).all()))
        return in_order or bool(_NAMED_STAMP.search(title))
    if _DATED_TRAIT.search(title):
        return False
    first, last = np.quantile(np.concatenate(years[:-1]), [0.01, 0.99])
    is_recent = first >= FILED_SINCE and last - first <= FILING_YEARS
    return bool(is_recent or _FILING_DATE.search(title) or _NAMED_STAMP.search(title))


def _year_unit(parts: Sequence[Floats], low: float, high: float) -> int | None:
    """What to divide by for the year, if the numbers are like 2024, 202403 or 20240325."""
    for unit in (1, 100, 10_000):
        if YEARS[0] <= low // unit and high // unit <= YEARS[1]:
            months = np.concatenate(parts) % unit // max(unit // 100, 1)
            return unit if unit == 1 or ((months >= 1) & (months <= 12)).all() else None
    return None


def _why_numbers(title: str, kind: ColumnType, columns: Sequence[pa.ChunkedArray]) -> str | None:
    parts = [as_floats(column) for column in columns]
    whole = kind == "number" and all(not (part[:100] % 1).any() and not (part % 1).any() for part in parts)
    if _are_stamps(title, kind, parts, whole) and _apart(parts):
        return STAMP
    return _why_whole_numbers(title, columns, parts) if whole else None


def _why_whole_numbers(title: str, columns: Sequence[pa.ChunkedArray], parts: Sequence[Floats]) -> str | None:
    if _NAMED_KEY.search(title) and _are_keys(title, [column.cast(pa.string()) for column in columns]):
        return KEY
    if (_NAMED_UNIT.search(title) or _MAYBE_KEY.search(title)) and _recur_on_one_side(parts):
        return KEY
    distinct = [np.unique(part) for part in parts]
    if sum(map(len, distinct)) < 0.9 * sum(map(len, parts)):
        return None
    apart = _apart(parts)
    if apart and _MAYBE_KEY.search(title) and sum(map(len, parts)) >= ENOUGH_ROWS:
        return KEY
    repeats = [len(part) - len(values) for part, values in zip(parts, distinct, strict=True)]
    together = np.unique(np.concatenate(distinct))
    cases = [*zip(distinct, repeats, strict=True), (together, sum(map(len, parts)) - len(together))]
    return RUNNING_NUMBER if any(_too_few_repeats(*case, any_step=apart) for case in cases) else None


def _too_few_repeats(distinct: Floats, repeats: int, *, any_step: bool) -> bool:
    """Whether measurements packed as closely as these would repeat far more (the birthday problem).

    Steps other than 1 are more often a designed grid, such as doses, so they count only with `any_step`.
    """
    trimmed = len(distinct) // 20
    steps = np.diff(distinct[trimmed : len(distinct) - trimmed])
    if not len(steps) or steps.max() > 2**53:
        return False
    rows = len(distinct) + repeats
    slots = len(distinct) * steps.mean() / (np.gcd.reduce(steps.astype(np.int64)) if any_step else 1)
    if not repeats:
        return bool(np.log1p(-np.arange(rows) / slots).sum() < np.log(BY_CHANCE))
    # Even draws repeat least, so this is the fewest that any measurement would be expected to give.
    expected = rows + slots * np.expm1(-rows / slots)
    return bool(repeats < expected / 4 and special.pdtr(repeats, expected) < BY_CHANCE)


def _are_keys(title: str, columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether strings name rows, or things such as customers of which the target has its own."""
    distinct = [pc.unique(column) for column in columns]
    rows, values = sum(map(len, columns)), sum(map(len, distinct))
    named = bool(_NAMED_KEY.search(title))
    if not named and _is_prose(columns):
        return False
    if values >= 0.9 * rows and (named or rows >= ENOUGH_ROWS):
        return True
    if (
        not named
        and (len(distinct[-1]) <= MAX_DOMAIN_NAMES or _NAMED_TRAIT.search(title))
        and values < max(100, rows / 20)
    ):
        return False
    known = {fold(value) for part in distinct[:-1] for value in part.to_pylist()}
    sample = columns[-1][:: 1 + len(columns[-1]) // 1000].to_pylist()
    return bool(np.mean([fold(value) in known for value in sample]) < 0.1)


def _names_domain(title: str, sources: Sequence[pa.ChunkedArray], target: pa.ChunkedArray) -> bool:
    """Whether the target has one value, or a few unless they are a trait, that the sources all but lack."""
    most = 1 if _NAMED_TRAIT.search(title) else MAX_DOMAIN_NAMES
    if len(pc.unique(target)) > min(most, len(target) / 3):
        return False
    known = {fold(value) for column in sources for value in pc.unique(column).to_pylist()}
    unseen = sum(rows for value, rows in count_values(target).items() if fold(value) not in known)
    return unseen >= NEARLY_ALL * len(target)


def _is_prose(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether strings have several words each, as keys and names have not."""
    texts = [text for column in columns for text in column.drop_null()[:200].to_pylist()]
    return sum(word_count(text[:200]) for text in texts) >= 2.5 * len(texts) > 0
