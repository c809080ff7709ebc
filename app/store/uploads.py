"""A user's file, read and stored as a data set."""

import tempfile
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast, get_args

from steelyard.app.documents import Document
from steelyard.app.documents.images import read_image
from steelyard.app.documents.logic import LogicFormat, read_logic
from steelyard.app.store import resources
from steelyard.app.store.contents import pack_dataset
from steelyard.app.store.database import Database
from steelyard.app.store.references import TableUrl
from steelyard.core.features.encoder import Encoder
from steelyard.core.lineage import file_digest
from steelyard.core.tables.options import ReadOptions, typed_options
from steelyard.core.tables.read import read_table
from steelyard.core.tables.table import Table


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str | None
    options: Mapping[str, list[str]]
    """The values of each reading option, as they were typed."""
    other_options: Collection[str] = ()
    """The names of those that the call takes besides."""
    encoder: Encoder | None = None
    """Of the model that the file is meant for."""

    def without(self, names: Collection[str]) -> Self:
        """With the call's own options set apart from those for reading."""
        options = {name: values for name, values in self.options.items() if name not in names}
        return replace(self, options=options, other_options=names)

    def read_options(self) -> ReadOptions:
        return typed_options(self.options, self.other_options)

    def read(self) -> Table | Document:
        stated = "".join(self.options.get("format", []))
        named = stated or Path(self.name or "").suffix.lower().lstrip(".")
        if named in get_args(LogicFormat):
            document = read_logic(self.path, cast(LogicFormat, named))
        else:
            document = None if stated else read_image(self.path) or read_logic(self.path)
        return document or self._table()

    def _table(self) -> Table:
        return read_table(self.path, self._table_options())

    def _table_options(self) -> ReadOptions:
        options = self.read_options()
        return self.encoder.read_options(options).keeping_others() if self.encoder else options

    def store(self, database: Database, url: TableUrl | None = None) -> dict[str, Any]:
        """With a `url`, a reference to it takes the file's place."""
        with tempfile.TemporaryFile() as file, ThreadPoolExecutor(1) as beside:
            if url:
                packed = url.pack(self._table_options(), database.data_urls, self.name)
            else:
                digest = beside.submit(file_digest, self.path)
                packed = pack_dataset(self.read(), file, self.name)
                packed.info["sha256"] = digest.result()
            for about in filter(None, (packed.info, packed.summary)):
                about["options"] = dict(self.options)
            with database.write() as connection:
                dataset_id = resources.add(connection, packed)
        return resources.get(database, "dataset", dataset_id)
