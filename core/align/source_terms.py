"""Each source put into the target's terms, by the mapping that the job gives or else by an inferred one."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from steelyard.core.align.mapping.inference import infer
from steelyard.core.align.mapping.sides import Glimpse, Sides
from steelyard.core.align.mapping.terms import ColumnMapping, TableMapping, as_words, seconds_field
from steelyard.core.align.where import Part
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.names import listed, match_names, require_names
from steelyard.core.tables.options import name_key
from steelyard.core.tables.typing.levels import Levels, count_values

SHOWN_COLUMNS, SHOWN_VALUES = 6, 3


def map_as_given(sources: Sequence[Part], shared: TableMapping | None) -> None:
    """`shared` is the job's, and holds for each source that has the column. A source's own comes first."""
    shared_names = shared or {}
    require_names(shared_names, [name for part in sources for name in part.stored], "the source")
    for part in sources:
        own = part.mapping or {}
        found = {there: shared_names[name] for name, there in match_names(shared_names, part.stored).items()}
        found |= {there: own[name] for name, there in require_names(own, part.stored, part.title).items()}
        part.mapping = None if shared is None and part.mapping is None else found
        _check_columns(part, found)
    _check_values(sources)


def check_new_names(sources: Sequence[Part], targets: Sequence[Part], optional: Collection[str]) -> None:
    """The target need not have the `optional` columns, such as the label."""
    names = {name for part in targets for name in map(part.name_of, part.stored)}
    for part in sources:
        for own, change in (part.mapping or {}).items():
            if change.name and not match_names([own, change.name], optional):
                require_names([change.name], names, f"the target, for `mapping` to put {own!r} in")


def map_by_inference(source: Part, target: Part, names: Sequence[str], label: str | None) -> list[Notice]:
    """Of the job's columns `names`. Beside a mapping that was given, all that is found is only suggested."""
    sides = []
    for part in source, target:
        part.load(names)
        places = {own: place for place, own in enumerate(part.stored)}
        own_names = sorted(filter(part.has, names), key=lambda name: places[part.own_names[name]])
        sides.append(Glimpse.of({name: part.column(name) for name in own_names}, part.rows, label))
    found = infer(Sides(sides[0], sides[1], label), is_applied=source.mapping is None)
    clear, doubtful = (
        {source.own_names[name]: change for name, change in each.items()}
        for each in (found.clear, found.doubtful)
    )
    source.suggested = {own: each for own, each in doubtful.items() if own not in (source.mapping or {})}
    notices = []
    if clear:
        source.map(clear)
        message = f"Put {source.title} in the target's terms: {_described(clear)}."
        notices.append(Notice("mapping_inferred", f"{message} `mapping` overrules that.", list(clear)))
    if source.suggested:
        message = f"In {source.title}, it may be that {_described(source.suggested)}. That was not applied."
        advice = (
            "If it is so, add the report's `suggested_mapping` to its `mapping`, and give that to the job."
        )
        notices.append(Notice("mapping_suggested", f"{message} {advice}", list(source.suggested)))
    return notices


def renaming(source: Part, name: str) -> str:
    """Advice for a source that lacks this column of the target's."""
    for own, change in source.suggested.items():
        if change.name == name:
            terms = json.dumps({own: change.as_json()}, ensure_ascii=False)
            return f"If it is {own!r} there, add {terms} to `mapping`."
    return "If it has another name there, say so in `mapping`."


def _check_columns(part: Part, mapping: TableMapping) -> None:
    by_name: dict[str, list[str]] = {}
    for own in part.stored if mapping else ():
        by_name.setdefault(name_key(part.name_of(own)), []).append(own)
    for own, change in mapping.items():
        if not change.factor:
            raise _invalid(f"gives {own!r} a factor of 0")
        kind = part.stored[own].type
        if change.values and kind in ("datetime", "vector"):
            raise _invalid(f"gives `values` for {own!r}, which is a {kind} in {part.title}")
        if change.moves_numbers and not (
            change.values or kind in ("number", "boolean") or _is_timed(part, own)
        ):
            raise _invalid(f"gives a factor or an offset for {own!r}, which is {kind} in {part.title}")
        if change.name and (twins := by_name[name_key(change.name)])[1:]:
            raise _invalid(f"gives {listed(twins)} of {part.title} one name, {change.name!r}")


def _is_timed(part: Part, own: str) -> bool:
    values = next(iter(part.scan.distinct([own])))[own].values
    return seconds_field(values, own) is not None


def _check_values(sources: Sequence[Part]) -> None:
    """Each value must be in some source whose column is mapped so."""
    absent: dict[int, tuple[str, list[str]]] = {}
    for part in sources:
        for own, change in (part.mapping or {}).items():
            if change.values:
                batches = (as_words(batch[own].values, own) for batch in part.scan.distinct([own]))
                levels = Levels(list({word: None for words in batches for word in count_values(words)}))
                left = absent.get(id(change), (own, list(change.values)))[1]
                absent[id(change)] = own, [value for value in left if levels.code(value) < 0]
    for own, values in absent.values():
        if values:
            raise _invalid(f"names {listed(values)}, which the source's column {own!r} never holds")


def _invalid(fault: str) -> InputError:
    return InputError(f"`mapping` {fault}.", code="invalid_mapping")


def _described(mapping: TableMapping) -> str:
    shown = [text for own, change in islice(mapping.items(), SHOWN_COLUMNS) for text in _changes(own, change)]
    more = len(mapping) - SHOWN_COLUMNS
    return "; ".join(shown + [f"and likewise in {more:,} more column(s)"] * (more > 0))


def _changes(own: str, change: ColumnMapping) -> Iterator[str]:
    if change.name:
        yield f"{own!r} is the target's {change.name!r}"
    if change.values:
        pairs = [f"{old!r} is {new!r}" for old, new in islice(change.values.items(), SHOWN_VALUES)]
        yield f"in {own!r}, {', '.join(pairs)}{' and so on' * (len(change.values) > SHOWN_VALUES)}"
    if change.moves_numbers:
        factor = f" times {change.factor:,.6g}" * (change.factor != 1)
        offset = f" {'plus' if change.offset > 0 else 'less'} {abs(change.offset):,.6g}" * bool(change.offset)
        yield f"{own!r}{factor}{offset} is in the target's units"
