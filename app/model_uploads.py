"""A model's file from a caller, checked in a process of its own and then stored as it came."""

import io
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import orjson
import psutil

from steelyard.app.pages.report.page import model_findings, report_page
from steelyard.app.settings import MEGABYTE
from steelyard.app.store import resources
from steelyard.app.store.contents import CONTENT
from steelyard.app.store.database import Database
from steelyard.core import storable
from steelyard.core.errors import InputError
from steelyard.core.models.inspection import inspected

SECONDS = 120


def memory_to_check(path: Path) -> int:
    """For the imports, an encoder's session, and the file in its several forms."""
    return 300 * MEGABYTE + 16 * path.stat().st_size


def store_model(database: Database, path: Path) -> dict[str, Any]:
    info = _checked(path)
    content, attachments = storable.taken_apart(path.read_bytes())
    packed = resources.Packed("model", info, {CONTENT: io.BytesIO(content)}, attachments=attachments)
    with database.write() as connection:
        model_id = resources.add(connection, packed)
    return resources.get(database, "model", model_id)


def _checked(path: Path) -> dict[str, Any]:
    """The model's description. A few bytes can ask for any amount of work, so another process tries it."""
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=SECONDS, env=os.environ | one_thread)
    except subprocess.TimeoutExpired as error:
        raise InputError(f"The model gave no answer in {SECONDS} s.", code="unreadable_model") from error
    if done.returncode:
        raise InputError("The process that tried the model crashed.", code="unreadable_model")
    answer: dict[str, Any] = orjson.loads(done.stdout)
    if "refusal" in answer:
        raise InputError(*answer["refusal"])
    return answer


def verdict_on(data: bytes) -> dict[str, Any]:
    """The model's description, or else a `refusal` with its message and code."""
    try:
        model = inspected(data)
        if model.report:
            report_page(model_findings(model.describe() | {"id": "", "created_at": 0}, model.report))
        return model.describe()
    except InputError as error:
        code = "unknown_encoder" if error.code == "unknown_encoder" else "unreadable_model"
        return {"refusal": [str(error)[:500], code]}
    except Exception as error:  # Each part fails in its own way when its fields make no sense.
        return {"refusal": [f"The model's file is damaged: {ascii(error)[:300]}", "unreadable_model"]}


if __name__ == "__main__":
    given = Path(sys.argv[1])
    # The libraries have set aside much address space that they never use.
    resource.setrlimit(
        resource.RLIMIT_DATA, (psutil.Process().memory_info().vms + memory_to_check(given),) * 2
    )
    sys.stdout.buffer.write(orjson.dumps(verdict_on(given.read_bytes())))
