"""Columns that tell where a row was filed rather than what it is like: keys, running numbers, time stamps.

For a number, lying far apart in source and target is never enough, since a real trait can do that, and must
then be reported as missing overlap. The values decide, and where they fit both readings the labels do. A
column's name never counts, so a table gets the same model in any language.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from steelyard.core.arrays import Floats
from steelyard.core.screen.label_evidence import LabelEvidence
from steelyard.core.tables.table import ColumnType
from steelyard.core.tables.typing.cells import all_match, as_floats, as_text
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
LONG_NUMBER, MANY_UNITS = 100_000, 150
"""Keys that leave wide gaps are at least this large. Few measurements fill this many values evenly."""
_SERIAL = r"[^\d\s]\S* ?\d\S*|\d+(?:[^\d\s.,]+\d+)*"
"""Such as P017, Shop 12 or 12-345, but not 12kg."""

_AskLabels: TypeAlias = Callable[[bool], bool | None]
"""`LabelEvidence.follow_order` for one column, given `by_value`."""


def why_id_like(
    kind: ColumnType, columns: Sequence[pa.ChunkedArray], labels: LabelEvidence | None = None
) -> str | None:
    """What the column is, if it is no trait of its rows. `columns` are the sources', then the target's."""
    if kind == "vector":
        return None
    *sources, target = (column.drop_null() for column in columns)
    sources = [column for column in sources if len(column)]
    if not sources or not len(target):
        return None
    if all(is_constant([column]) for column in columns) and len(target) > 1:
        return FILE_MARK if all(column[0].as_py() != target[0].as_py() for column in sources) else None
    if kind in ("category", "text"):
        if _are_keys([*sources, target]):
            return KEY
        is_own = kind == "category" and _names_domain(sources, target)
        return DOMAIN_NAME if is_own and not (labels and labels.differ_by(columns[-1])) else None
    if kind == "boolean":
        return None
    parts = [as_floats(column) for column in (*sources, target)]

    def is_trait(by_value: bool) -> bool | None:
        return labels.follow_order(columns[:-1], by_value=by_value) if labels else None

    whole = kind == "number" and all(not (part[:100] % 1).any() and not (part % 1).any() for part in parts)
    if _are_stamps(kind, parts, whole, is_trait):
        return STAMP
    return _why_whole_numbers(parts, is_trait) if whole else None


def are_serials(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether every string is a number, or a mark with a number in it."""
    return all(all_match(pc.unique(column), _SERIAL) for column in columns)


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
        # A slice would still cast every value under it.
        first = [as_text(column.take(np.arange(min(len(column), 10)))) for column in columns]
        return is_constant(first) and is_constant(list(map(as_text, columns)))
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


def _are_even(values: Floats) -> bool:
    """Whether they fill their range evenly, where a measurement thins out towards its ends."""
    low, *quartiles, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    if len(values) < ENOUGH_ROWS or low == high:
        return False
    return bool(np.abs((np.array(quartiles) - low) / (high - low) - [0.25, 0.5, 0.75]).max() < 0.1)


def _are_stamps(kind: ColumnType, parts: Sequence[Floats], whole: bool, is_trait: _AskLabels) -> bool:
    """Whether the values part the sides by when a row was filed, not when its subject was born or built."""
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    unit = _year_unit(parts, low, high) if whole else None
    is_unix_time = any(first <= low and high <= last for first, last in UNIX_TIMES)
    if not (kind == "datetime" or unit or is_unix_time) or not _apart(parts):
        return False
    if unit:
        years = [part // unit for part in parts]
    elif kind != "datetime":
        return whole or (_are_even(parts[0]) and not is_trait(False))
    elif len(np.unique(parts[0] % 86_400)) > 2:
        # Dates in a time zone all have one time of day, or two with summer time.
        return True
    else:
        years = [1970 + part / YEAR for part in parts]
    first, last = np.quantile(np.concatenate(years[:-1]), [0.01, 0.99])
    is_recent = bool(first >= FILED_SINCE and last - first <= FILING_YEARS)
    if is_recent and unit != 1:
        return True
    return is_recent if (followed := is_trait(False)) is None else not followed


def _year_unit(parts: Sequence[Floats], low: float, high: float) -> int | None:
    """What to divide by for the year, if the numbers are like 2024, 202403 or 20240325."""
    for unit in (1, 100, 10_000):
        if YEARS[0] <= low // unit and high // unit <= YEARS[1]:
            months = np.concatenate(parts) % unit // max(unit // 100, 1)
            return unit if unit == 1 or ((months >= 1) & (months <= 12)).all() else None
    return None


def _why_whole_numbers(parts: Sequence[Floats], is_trait: _AskLabels) -> str | None:
    if _recur_on_one_side(parts) and _number_units(parts, is_trait):
        return KEY
    distinct = [np.unique(part) for part in parts]
    if sum(map(len, distinct)) < 0.9 * sum(map(len, parts)):
        return None
    apart = _apart(parts)
    repeats = [len(part) - len(values) for part, values in zip(parts, distinct, strict=True)]
    together = np.unique(np.concatenate(distinct))
    cases = [*zip(distinct, repeats, strict=True), (together, sum(map(len, parts)) - len(together))]
    if any(_too_few_repeats(*case, any_step=apart) for case in cases):
        return RUNNING_NUMBER
    if not _are_long_keys(max(distinct, key=len)):
        return None
    if (followed := is_trait(False)) is not None:
        return None if followed else KEY
    return KEY if apart or len(f"{together[0]:.0f}") == len(f"{together[-1]:.0f}") else None


def _are_long_keys(distinct: Floats) -> bool:
    """Whether they are as if drawn or dealt out from a wide range, and not rounded as amounts are."""
    is_long = distinct[0] >= 0 and distinct[-1] >= LONG_NUMBER
    is_round = distinct[-1] < 2**53 and np.mean(distinct % 10 == 0) > 0.5
    return bool(is_long and not is_round and _are_even(distinct))


def _number_units(parts: Sequence[Floats], is_trait: _AskLabels) -> bool:
    """Whether numbers that recur, and are new in the target, name patients rather than measure them."""
    distinct = [np.unique(part) for part in parts]
    together, apart = np.unique(np.concatenate(distinct)), _apart(parts)
    if not apart:
        # Had each patient a measurement packed as closely, the two sides would share many values.
        shared = sum(map(len, distinct)) - len(together)
        is_dealt_out = _too_few_repeats(together, shared, any_step=False)
        return is_dealt_out or (_are_long_keys(together) and not is_trait(True))
    values, counts = np.unique(largest := max(parts, key=len), return_counts=True)
    # Rows that were drawn by chance would fall less equally on the values.
    are_equal = special.chdtr(len(counts) - 1, len(counts) * counts.var() / counts.mean()) < BY_CHANCE
    if not _are_even(values if are_equal else largest):
        return False
    are_many = len(together) >= MANY_UNITS
    if are_equal:
        return are_many or not is_trait(True)
    if len(values) < np.ptp(values) / 2 and not _are_long_keys(values):
        return False
    # People count from 0, from 1 or from a large number, and not from where ages begin.
    if (followed := is_trait(True)) is None or 1 < together[0] < 100:
        return are_many and not followed
    return not followed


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


def _are_keys(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether strings name rows, or things such as customers of which the target has its own."""
    distinct = [pc.unique(column) for column in columns]
    rows, values = sum(map(len, columns)), sum(map(len, distinct))
    if _is_prose(columns):
        return False
    if values >= 0.9 * rows and (rows >= ENOUGH_ROWS or are_serials(distinct)):
        return True
    are_few = len(distinct[-1]) <= MAX_DOMAIN_NAMES and values < max(100, rows / 20)
    if are_few and not (values > MAX_DOMAIN_NAMES and are_serials(distinct)):
        return False
    known = {fold(value) for part in distinct[:-1] for value in part.to_pylist()}
    sample = columns[-1][:: 1 + len(columns[-1]) // 1000].to_pylist()
    return bool(np.mean([fold(value) in known for value in sample]) < 0.1)


def _names_domain(sources: Sequence[pa.ChunkedArray], target: pa.ChunkedArray) -> bool:
    """Whether the target has only a few values, which the sources all but lack."""
    if len(pc.unique(target)) > min(MAX_DOMAIN_NAMES, len(target) / 3):
        return False
    known = {fold(value) for column in sources for value in pc.unique(column).to_pylist()}
    unseen = sum(rows for value, rows in count_values(target).items() if fold(value) not in known)
    return unseen >= NEARLY_ALL * len(target)


def _is_prose(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether strings have several words each, as keys and names have not."""
    texts = [text for column in columns for text in column.drop_null()[:200].to_pylist()]
    return sum(word_count(text[:200]) for text in texts) >= 2.5 * len(texts) > 0
