"""Formats that are parsed in a process of their own.

Their libraries trust the sizes and offsets that a file states. A damaged file can crash them, or have them
take any amount of memory or time, and then it ends only that process.
"""

import importlib
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import orjson
import pyarrow as pa

from steelyard.core.errors import InputError, LimitError, Notice, needing
from steelyard.core.tables.options import Format, Limits, ReadOptions
from steelyard.core.tables.typing.build import RawTable

TITLES: dict[Format | None, str] = {
    "sav": "SPSS",
    "por": "SPSS portable",
    "dta": "Stata",
    "sas7bdat": "SAS",
    "xpt": "SAS transport",
    "xlsx": "xlsx",
    "xls": "xls",
    "ods": "ods",
    "feather": "Feather",
    "arff": "ARFF",
}
_PYREADSTAT = ("pyreadstat", "pyreadstat")
_EXTRAS = dict.fromkeys(["sav", "por", "dta", "sas7bdat", "xpt"], _PYREADSTAT) | {
    "arff": ("arff", "liac-arff")
}
"""The modules and packages that an install for scoring lacks."""
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
"""Threads and Arrow's own allocator set aside much address space, which would count against the limit."""


def memory_allowed(size: int) -> int:
    """For a file of that size. A compressed number takes under a byte, and 32 while Python holds it."""
    return 2**28 + min(64 * size, 2**30 + 4 * size)


def read_apart(form: Format, path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    if form in _EXTRAS:
        module, package = _EXTRAS[form]
        with needing(f"Reading {TITLES[form]} files", package):
            importlib.import_module(module)
    size = path.stat().st_size
    memory, seconds = memory_allowed(size), 20 + size // 100_000
    with tempfile.TemporaryDirectory() as folder:
        task: dict[str, object] = {
            "form": form,
            "path": str(path),
            "options": options.whole_json(),
            "limits": asdict(limits),
        }
        task |= {"memory": memory, "seconds": seconds, "out": str(out := Path(folder, "columns"))}
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__name__}.child"],
            input=orjson.dumps(task),
            capture_output=True,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if done.returncode == 1:
            raise RuntimeError(f"The reader's process failed: {done.stderr[-2000:].decode(errors='replace')}")
        answer = orjson.loads(done.stdout.splitlines()[-1]) if not done.returncode else {}
        if "refusal" in answer:
            raise (LimitError if answer["code"] == LimitError.code else InputError)(
                answer["refusal"], answer["code"]
            )
        if "rows" not in answer:
            cause = answer.get("damage") or (
                f"it took over {seconds} s"
                if -done.returncode == getattr(signal, "SIGXCPU", None)
                else f"it is damaged, or takes over {memory // 2**20:,} MiB. If it is sound, send it as CSV"
            )
            raise InputError(f"The {TITLES[form]} file cannot be read: {cause}.", code="unreadable_file")
        with pa.OSFile(str(out)) as file:
            data = pa.ipc.open_stream(file).read_all()
    *columns, lines = data.columns
    numbers = None if lines.null_count else lines.to_numpy()
    return RawTable(
        dict(zip(data.column_names, columns, strict=False)),
        answer["rows"],
        lambda row: f"Row {row + 1 if numbers is None else numbers[row]}",
        [Notice(**note) for note in answer["notes"]],
        frozenset(answer["quoted"]),
        set(answer["categories"]),
        lines=numbers,
    )
