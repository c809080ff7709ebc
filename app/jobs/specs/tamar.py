"""The `tamar` job: a Markov logic network for the target databases, moved from a source or from scratch."""

from dataclasses import replace
from typing import Annotated, Literal

import orjson
from pydantic import Field

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.errors import InputError, LimitError
from steelyard.core.lineage import lineage
from steelyard.core.models.reports import RelationalReport
from steelyard.core.models.reports.building import method_report
from steelyard.core.models.reports.verdicts import of_clauses
from steelyard.core.relational.language.alchemy import MAX_ATOMS, read_db, read_mln
from steelyard.core.relational.language.logic import Database, Network
from steelyard.core.relational.tamar import TAMAR

MAX_DATABASES = 1000


class TamarJob(JobSpec):
    """Learn a Markov logic network for the target, from a source network if given. Gives a `model_id`."""

    kind: Literal["tamar"]
    source: str | None = Field(
        default=None, description="The .mln to transfer. Leave out to learn from scratch."
    )
    target: Annotated[list[str], Field(min_length=1, max_length=MAX_DATABASES)] | str = Field(
        description="The target's .db data sets. Each is a world with its own constants."
    )
    declarations: str | None = Field(
        default=None,
        description="The .mln that declares the target's predicates, unless the source declares them all.",
    )
    method: Literal["tamar"] = "tamar"

    def input_ids(self) -> list[str]:
        return list(dict.fromkeys(id_ for id_ in [self.source, self.declarations, *self._targets()] if id_))

    def check(self, inputs: StoredInputs) -> None:
        self._method().check_inputs(*self._read(inputs))

    def run(self, inputs: StoredInputs) -> Result:
        databases, declarations, source = self._read(inputs)
        method = self._method().fit(list(databases.values()), declarations, source)
        about, clauses = method_report(method, method.details_, method.notices_), method.clauses_
        report: RelationalReport = {**about, "summary": of_clauses(clauses), "clauses": clauses}
        made = lineage(self, map(inputs.origin, self.input_ids()))
        return Result(report, model=replace(method.model_, lineage=made, report_json=orjson.dumps(report)))

    def _targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    def _method(self) -> TAMAR:
        return TAMAR.from_params({"seed": self.seed, **self.params})

    def _read(self, inputs: StoredInputs) -> tuple[dict[str, Database], Network | None, Network | None]:
        databases: dict[str, Database] = {}
        atoms = 0
        for id_ in self._targets():
            if id_ in databases:
                raise InputError(f"target lists {id_} twice.")
            document = inputs.document(id_, "db")
            if (atoms := atoms + document.rows) > MAX_ATOMS:
                raise LimitError(f"The target databases may list at most {MAX_ATOMS:,} atoms in all.")
            databases[id_] = read_db(document.content.decode())
        declarations, source = (
            None if id_ is None else read_mln(inputs.document(id_, "mln").content.decode())
            for id_ in (self.declarations, self.source)
        )
        return databases, declarations, source
