"""Files in, typed tables out, and back."""

from typing import Protocol


class Frame(Protocol):
    """A data frame of pandas, Polars or any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
