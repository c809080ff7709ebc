"""A folder on a disk or in a bucket: its files, their versions and their bytes."""

import logging
import os
import posixpath
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import pyarrow as pa
from pyarrow import fs

from steelyard.core import progress
from steelyard.core.errors import InputError
from steelyard.core.tables.references.urls import Address, AllowedUrls

_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_OUTAGE = (
    "AWS Error (NETWORK_CONNECTION|INTERNAL_FAILURE|SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status 5)"
)
OUTAGE_SECONDS = 300

T = TypeVar("T")


class DataUnavailable(InputError):
    """The store did not answer, or refused. The same request may succeed later."""

    code = "data_unavailable"


def despite_outages(work: Callable[[], T]) -> T:
    """Start it again while a bucket's server is down. A refusal, or a longer outage, is raised."""
    since, pause = None, 1
    while True:
        try:
            return work()
        except DataUnavailable as error:
            since = since or time.monotonic()
            if not re.search(_OUTAGE, str(error)) or time.monotonic() - since > OUTAGE_SECONDS:
                raise
        logging.getLogger("steelyard").warning("waiting for the store")
        progress.report(0, "waiting for the store")
        time.sleep(pause)
        pause = min(2 * pause, 10)


def file_system(address: Address) -> tuple[Any, str]:
    """PyArrow's file system, and the address as its path. Without keys, the AWS client looks for a role."""
    if address.scheme == "file":
        return fs.LocalFileSystem(), address.path
    key, secret, token = (os.environ.get(name) or None for name in _SECRETS)
    system = fs.S3FileSystem(
        **({"access_key": key, "secret_key": secret, "session_token": token} if key and secret else {}),
        endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None,
        region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or None,
        connect_timeout=5,
        request_timeout=30,
        background_writes=False,
    )
    return system, (address.server + address.path).rstrip("/")


@contextmanager
def reaching(what: object) -> Iterator[None]:
    """A store's failure becomes `DataUnavailable`, with no key in it."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        for secret in filter(None, map(os.environ.get, _SECRETS)):
            cause = cause.replace(secret, "...")
        raise DataUnavailable(f"Cannot reach {what}: {cause[:400]}") from None


class Files(Protocol):
    def open(self, name: str) -> pa.NativeFile: ...

    def state(self, name: str) -> tuple[int, str] | None:
        """The file's size and version, or None if it is gone."""


@dataclass(frozen=True)
class Folder:
    """The guard is asked at each opening, since a link or the operator's list may have changed."""

    address: Address
    allowed: AllowedUrls

    @classmethod
    def find(cls, address: Address, allowed: AllowedUrls) -> tuple[Self, list[str]]:
        """The files that a folder, a glob or one file's address stands for, by their names in the folder."""
        steps = address.path.split("/")
        plain = next((at for at, step in enumerate(steps) if re.search(r"[*?\[]", step)), len(steps))
        if address.scheme == "file" and os.path.lexists(address.path):
            plain = len(steps)
        with reaching(address):
            folder = cls(allowed.check(replace(address, path="/".join(steps[:plain]) or "/")), allowed)
            pattern = [step for step in steps[plain:] if step]
            if not pattern and folder._system.get_file_info(folder._path("")).is_file:
                parent, name = posixpath.split(folder.address.path)
                return cls(replace(folder.address, path=parent), allowed), [name]
            names = sorted(folder._names())
        if any(re.search(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)", one) for one in names):
            message = f"{address} holds a Delta, Iceberg or Hudi table, whose files include deleted rows."
            raise InputError(f"{message} Export it as Parquet.", code="unsupported_format")
        # Writers mark what is no data, or not yet, with _ or a dot.
        names = [name for name in names if not re.search(r"(^|/)(\.|_[^/=]*(/|$))", name)]
        return folder, [name for name in names if _matches(name.split("/"), pattern)]

    def open(self, name: str) -> pa.NativeFile:
        return self._system.open_input_file(self._path(name))

    def state(self, name: str) -> tuple[int, str] | None:
        with reaching(f"{name} in {self.address}"):
            try:
                if self.address.scheme == "file":
                    found = Path(self._path(name)).stat()
                    return found.st_size, str(found.st_mtime_ns)
                with self.open(name) as file:
                    return file.size(), file.metadata().get("ETag", b"").decode().strip('"')
            except FileNotFoundError:
                return None

    @cached_property
    def _system(self) -> Any:
        return file_system(self.address)[0]

    def _path(self, name: str) -> str:
        address = replace(self.address, path=posixpath.join(self.address.path, name))
        real = self.allowed.check(address, f"{name or 'The folder'} in {self.address}")
        return (real.server + real.path).rstrip("/") or "/"

    def _names(self) -> Iterator[str]:
        base = self._path("")
        if self.address.scheme == "s3":
            found = self._system.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=True))
            yield from (one.path.removeprefix(f"{base}/") for one in found if one.is_file)
            return
        # By hand, so that a link is judged before it is followed, and a circle of links ends.
        seen = {base}
        for parent, folders, files in os.walk(base, followlinks=True, onerror=_unless_absent):
            at = os.path.relpath(parent, base).removesuffix(".")
            for folder in sorted(folders):
                if (real := self._path(posixpath.join(at, folder))) in seen:
                    folders.remove(folder)
                seen.add(real)
            yield from (posixpath.join(at, name) for name in files if Path(parent, name).is_file())


def _unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _matches(steps: list[str], pattern: list[str]) -> bool:
    """`**` stands for any folders, and a folder that matches brings its files."""
    if not pattern or not steps:
        return not pattern
    if pattern[0] == "**":
        return _matches(steps, pattern[1:]) or _matches(steps[1:], pattern)
    return fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])
