"""Options of a call on rows that were given in the wrong place, where they would be ignored or misread."""

import re
from collections.abc import Collection, Iterable

from steelyard.app.api.answers import MEDIA_TYPES
from steelyard.app.store.uploads import Upload
from steelyard.core.errors import InputError

_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')


def refuse_in_body(keys: Iterable[object], own_options: Collection[str]) -> None:
    """`keys` stood beside `rows` or `dataset`."""
    if misplaced := [key for key in keys if key in own_options]:
        query = "&".join(f"{key}=..." for key in misplaced)
        message = f"Options go in the query, not in the JSON body. Add ?{query} to the URL."
        raise InputError(message, code="invalid_request")


def refuse_answer_format(upload: Upload) -> None:
    """In a link, `format` chooses the answer's format, so callers expect the same here."""
    if (stated := "".join(upload.options.get("format", []))) in ("csv", "parquet"):
        with upload.path.open("rb") as file:
            if _JSON_START.match(file.read(200)):
                message = f"Here `format` is that of the body, which is JSON. For an answer in {stated},"
                advice = f"send the header `Accept: {MEDIA_TYPES[stated]}` instead."
                raise InputError(f"{message} {advice}", code="invalid_request")
