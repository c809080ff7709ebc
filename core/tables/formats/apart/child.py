"""The process that parses one file, within limits, and leaves its columns in an Arrow file."""

import contextlib
import shutil
import sys
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from steelyard.core.errors import InputError
from steelyard.core.tables.formats.apart.readers import read_arff, read_feather, read_statistical
from steelyard.core.tables.formats.workbook import read_sheets
from steelyard.core.tables.options import Limits, ReadOptions, check_bytes

_LOADED_BYTES = 2**28
"""The address space that the libraries take."""


def parse(form: str, path: Path, options: ReadOptions, limits: Limits, out: str) -> dict[str, Any]:
    if form in ("xlsx", "xls", "ods"):
        raw = read_sheets(Path(shutil.copyfile(path, f"{out}.{form}")), options, limits)
    elif reader := {"feather": read_feather, "arff": read_arff}.get(form):
        raw = reader(path, options, limits)
    else:
        raw = read_statistical(form, path, options, limits)
    limits.check_shape(raw.rows, len(raw.columns))
    gaps = pa.nulls(raw.rows)
    columns = [values if len(values) else gaps for values in raw.columns.values()]
    data = pa.table([*columns, gaps if raw.lines is None else raw.lines], [*raw.columns, ""])
    check_bytes(data.nbytes, limits.unpacked_bytes, "The file's unpacked size")
    with pa.ipc.new_stream(out, data.schema) as writer:
        writer.write_table(data)
    return {"rows": raw.rows, "notes": raw.notes, "quoted": [*raw.quoted], "categories": [*raw.categories]}


def _answer(task: dict[str, Any]) -> dict[str, Any]:
    options, limits = ReadOptions.of_whole_json(task["options"]), Limits(**task["limits"])
    with contextlib.suppress(ImportError, ValueError):  # Not every system has these limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (task["seconds"], task["seconds"] + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (_LOADED_BYTES + task["memory"],) * 2)
    try:
        return parse(task["form"], Path(task["path"]), options, limits, task["out"])
    except InputError as error:
        return {"refusal": str(error), "code": error.code}
    except MemoryError:
        return {}
    except Exception as error:  # Each library fails in its own ways.
        cause = str(error).replace(task["path"], "")[:200].encode(errors="replace").decode()
        return {"damage": cause.rstrip(".") or type(error).__name__}


if __name__ == "__main__":
    # On a line of its own, since a library may print.
    sys.stdout.buffer.write(b"\n" + orjson.dumps(_answer(orjson.loads(sys.stdin.buffer.read()))))
