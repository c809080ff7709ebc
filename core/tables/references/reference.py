"""A data set by reference, as a service keeps it."""

from typing import Self

from pydantic import BaseModel

from steelyard.core.errors import needing
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.references.folders import Folder
from steelyard.core.tables.references.pinned import Pinned
from steelyard.core.tables.references.urls import Address, AllowedUrls
from steelyard.core.tables.scan import Scan


class Reference(BaseModel):
    address: Address
    """Of the files' folder, or of a database's table."""
    options: ReadOptions
    pinned: Pinned | None = None
    """None for a database's table, which each job reads as it then is."""

    @classmethod
    def of(cls, address: Address, options: ReadOptions, allowed: AllowedUrls) -> Self:
        if address.scheme == "postgresql":
            return cls(address=allowed.check(address), options=options)
        folder, names = Folder.find(address, allowed)
        pinned = Pinned.of(folder, names, options, str(address))
        return cls(address=folder.address, options=options, pinned=pinned)

    def scan(self, allowed: AllowedUrls, first: int | None = None) -> Scan:
        """Of all its rows, or only the `first`."""
        if self.pinned:
            return self.pinned.scan(Folder(self.address, allowed)).take(slice(first))
        with needing("Reading a database", "'psycopg[binary]'"):
            from steelyard.core.tables.references.postgres import scan_table
        return scan_table(allowed.check(self.address, str(self.address)), self.options, first)
