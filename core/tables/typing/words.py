"""Columns of words: gaps, booleans, and categories as against free text."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import Notice
from steelyard.core.tables.typing.cells import Cells, Typed, accept_strays, blank_out, count, shown

SPREADSHEET_ERRORS = ["#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"]
GAPS_ANYWHERE = ["N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "\\N", "?", *SPREADSHEET_ERRORS]
# Among words these can be values: NA is Namibia, and "none" an answer.
_OR_VALUES = ["NA", "N.A.", "NaT", "None", "nil", "missing", ".", "..", "-", "--", "\u2013", "\u2014"]
_CASES = (str, str.lower, str.upper, str.title)
GAPS_AMONG_NUMBERS = sorted({case(word) for word in GAPS_ANYWHERE + _OR_VALUES for case in _CASES})

BOOLEAN_PAIRS = [
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("falsch", "wahr"),
    ("nein", "ja"),
    ("faux", "vrai"),
    ("non", "oui"),
    ("falso", "verdadero"),
]
_TRUTH = {word: truth for pair in BOOLEAN_PAIRS for word, truth in zip(pair, (False, True), strict=True)}
_DIGIT_TRUTH = {"0": False, "0.0": False, "1": True, "1.0": True}
EMOJI = re.compile(
    "[\u203c\u2049\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001f3fa\U0001f400-\U0001faff]"
)
"""Without the skin tones, so that a thumb is the same word in each."""
_UNSPACED = {
    EMOJI: 1,
    re.compile("[\u3040-\u9fff\ua000-\ua4cf\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]"): 2,
    re.compile("[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]"): 5,
}
"""A word's length in emoji; in Chinese, Japanese or Yi; and in Thai, Tibetan, Khmer and their kin."""
_PADDING = " \t\r\n\v\f\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"


def trimmed(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without padding, accents composed, and empty cells null."""
    if pc.all(pc.string_is_ascii(values)).as_py():
        values = pc.ascii_trim(values, "".join(filter(str.isascii, _PADDING)))
    else:
        values = pc.utf8_normalize(pc.utf8_trim(values, _PADDING), "NFC")
    return blank_out(values, pc.equal(pc.binary_length(values), 0))


def without_gaps(cells: Cells, words: list[str]) -> tuple[Cells, list[Notice]]:
    gaps = pc.is_in(cells.values, pa.array(words, pa.string()))
    if not (found := count(gaps)):
        return cells, []
    spelt = ", ".join(shown(word) for word in pc.unique(cells.values.filter(gaps)).to_pylist())
    note = cells.note("gap_words", f"Read {spelt} as a gap in {found:,} cell(s). Override with `missing`.")
    return cells.holding(blank_out(cells.values, gaps)), [note]


def may_be_booleans(some: pa.ChunkedArray) -> bool:
    return all(word.lower() in _TRUTH for word in pc.unique(some).to_pylist())


def read_booleans(cells: Cells, *, imposed: bool) -> Typed | None:
    truth = _TRUTH | _DIGIT_TRUTH if imposed else _TRUTH
    if not imposed and not may_be_booleans(cells.some):
        return None
    tally = [entry for entry in pc.value_counts(cells.values).to_pylist() if entry["values"] is not None]
    tally.sort(key=lambda entry: entry["counts"])
    words = [entry["values"] for entry in tally if entry["values"].lower() in truth]
    index = pc.index_in(cells.values, pa.array(words, pa.string()))
    if len(words) < len(tally):
        if imposed:
            accept_strays(
                cells, blank_out(index.is_valid(), cells.values.is_null()), "a boolean", imposed=True
            )
        return None
    commonest = {truth[word.lower()]: word for word in words}
    letters = {word.lower() for word in words if len(word) == 1}
    # Letters are more often codes (f for female, n for north) unless they come as their pair.
    if not imposed and letters and letters not in ({"n", "y"}, {"f", "t"}) and len(words) <= len(letters) + 1:
        return None
    values = pc.take(pa.array([truth[word.lower()] for word in words], pa.bool_()), index)
    return Typed(values, "boolean", spelling=_spelling(commonest, cells.quoted))


def _spelling(commonest: dict[bool, str], quoted: bool) -> tuple[str, str] | None:
    """Where "true" came as a string in a format that has booleans, it is a spelling too."""
    word = next(iter(commonest.values()), "")
    pair = next((pair for pair in BOOLEAN_PAIRS if word.lower() in pair), None)
    if pair is None or (pair == BOOLEAN_PAIRS[0] and not quoted):
        return None
    case = str.upper if word.isupper() else str.title if word.istitle() else str.lower
    return commonest.get(False, case(pair[0])), commonest.get(True, case(pair[1]))


def read_words(cells: Cells) -> Typed:
    """Free text if the cells are phrases that seldom repeat; else a category."""
    some = cells.some.to_pylist()
    if not some:
        return Typed(cells.values, "category", [cells.note("empty_column", "The column has no values.")])
    distinct = set(some)
    varied = len(distinct) > min(len(some) / 2, 100)
    if varied and sum(word_count(text[:200]) for text in some) >= len(some) * (
        3 if len(distinct) > 20 else 5
    ):
        return Typed(cells.values, "text")
    return Typed(cells.values, "category", _doubts(cells, distinct))


def word_count(text: str) -> float:
    """Roughly, in scripts that put no spaces between words."""
    words = float(len(text.split()))
    if not text.isascii():
        words += sum(len(letters.findall(text)) / length for letters, length in _UNSPACED.items())
    return words


def _outline(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")


def _doubts(cells: Cells, distinct: set[str]) -> list[Notice]:
    notes = []
    if "NA" in distinct:
        notes.append(cells.note("gap_word_kept", "Kept 'NA' as a value. If it is a gap, set `missing=NA`."))
    seen: dict[str, str] = {}
    for word in sorted(distinct):
        if len(word) > 2 and (twin := seen.setdefault(_outline(word), word)) != word:
            message = f"{shown(twin)} and {shown(word)} look alike, and are both kept as written."
            return [*notes, cells.note("similar_values", message)]
    return notes
