"""Files in, typed tables out, and back."""

from typing import Protocol


class Frame(Protocol):
    """A data frame of pandas, Polars or any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def is_dataset(data: object) -> bool:
    """Whether it is a PyArrow dataset or scanner."""
    return type(data).__module__.startswith("pyarrow") and hasattr(data, "count_rows")
