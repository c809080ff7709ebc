"""Where a URL leads, and whether the operator allows it."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import parse_qsl, quote, unquote

from steelyard.core.errors import InputError

_URL = re.compile(r"(s3|file|postgres(?:ql)?)://([^/?]*)([^?]*)(?:\?(.*))?", re.IGNORECASE)
_SERVERS = {
    "file": r"|localhost",
    "s3": r"\w[\w.-]*",
    "postgresql": r"(?:[\w.%-]+@)?(?:[\w.-]*|\[[\da-fA-F:]+\])(?::\d{1,5})?",
}


@dataclass(frozen=True)
class Address:
    """It holds no secret, so that it can be shown anywhere."""

    scheme: str
    server: str
    """A bucket, or a database's user, host and port."""
    path: str
    """From `/`."""
    table: str | None = None

    @classmethod
    def of(cls, url: str, table: str | None = None) -> Self:
        """No message repeats the URL, which may have a password in it."""
        if not (found := _URL.fullmatch(url)) or not (url + (table or "")).isprintable():
            raise _invalid("A URL must start with s3://, file:// or postgresql://, and be one line of text.")
        scheme, server, path = re.sub("^postgres$", "postgresql", found[1].lower()), found[2], found[3]
        query = dict(parse_qsl(found[4] or "", keep_blank_values=True))
        if query.keys() - ({"table"} if scheme == "postgresql" else set()) or re.search(":.*@", server):
            raise _invalid("A URL takes no password, key or option. Set the AWS_* or PG* variables instead.")
        if not re.fullmatch(_SERVERS[scheme], server):
            raise _invalid("A URL must be like s3://BUCKET/PATH, file:///PATH or postgresql://HOST/DATABASE.")
        table = table or query.get("table")
        if scheme == "postgresql":
            if not re.fullmatch(r"/?|/[^/@]+/?", path):
                raise _invalid("A database's URL must be like postgresql://USER@HOST:PORT/DATABASE.")
            return cls(scheme, server, "/" + unquote(path.strip("/")), table)
        if table:
            raise _invalid("Only a postgresql:// URL takes a `table`.")
        if scheme == "file":
            if "\0" in (path := unquote(path)):
                raise _invalid("A path cannot hold a null character.")
            return cls(scheme, "", path or "/")
        path = posixpath.normpath("/" + path.lstrip("/"))
        # Keys are taken as they are written, but some servers decode them, or take a backslash for a slash.
        if ".." in re.split(r"[/\\]", unquote(path)):
            raise _invalid("A bucket's path cannot hold a step up in disguise.")
        return cls(scheme, server, path)

    def __str__(self) -> str:
        path = self.path if self.scheme == "s3" else quote(self.path, "/*=[]")
        return f"{self.scheme}://{self.server}{path}"

    def resolved(self) -> Self:
        """Without links and `..`."""
        return replace(self, path=os.path.realpath(self.path)) if self.scheme == "file" else self

    def holds(self, other: Self) -> bool:
        ours, theirs = (
            (one.scheme, one.server.removesuffix(":5432" * (one.scheme == "postgresql")))
            for one in (self, other)
        )
        return ours == theirs and f"{other.path}/".startswith(self.path.rstrip("/") + "/")


@dataclass(frozen=True)
class AllowedUrls:
    """The guard of reading, or of writing."""

    setting: str
    """The variable that lists them."""
    addresses: tuple[Address, ...] | None = ()
    """None allows all, for whoever works with their own rights."""

    @classmethod
    def of(cls, setting: str, urls: Iterable[str]) -> Self:
        return cls(setting, tuple(map(Address.of, urls)))

    def check(self, address: Address, subject: str = "The URL") -> Address:
        """The resolved address, which is the one to open. A refusal says nothing of what is there."""
        real = address.resolved()
        if self.addresses is None or any(one.resolved().holds(real) for one in self.addresses):
            return real
        message = f"{subject} is not under an address that the operator allows in {self.setting}."
        raise InputError(message, code="url_not_allowed")


ANY_URL = AllowedUrls("", None)
NO_URL, NO_OUTPUT = AllowedUrls("STEELYARD_DATA_URLS"), AllowedUrls("STEELYARD_OUTPUT_URLS")


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_url")
