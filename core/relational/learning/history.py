"""What happened to each clause, for the report."""

from dataclasses import dataclass, field
from typing import Any, Literal

from steelyard.core.relational.language.logic import Clause, Rule, clause_text, literal_text
from steelyard.core.relational.learning.diagnosis import Firings
from steelyard.core.relational.learning.edits import Edit
from steelyard.core.relational.learning.mapping import Assignment

Origin = Literal["unit", "declarations", "source", "pathfinding", "search"]
Status = Literal["kept", "pruned", "duplicate", "skipped"]


@dataclass
class History:
    origin: Origin
    start: Clause | None = None
    """The clause in the target's terms, before any edit."""
    written: Rule | None = None
    """The rule as its file had it."""
    mapping: Assignment | None = None
    bins: Firings | None = None
    marks: list[str] = field(default_factory=list)
    edits: tuple[Edit, ...] = ()
    weight: float | None = None
    hard: bool = False
    status: Status = "kept"
    reason: str | None = None

    @property
    def clause(self) -> Clause:
        return self.edits[-1].result if self.edits else self.start or ()

    def drop(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason

    def as_json(self) -> dict[str, Any]:
        written, mapping = self.written, self.mapping
        return {
            "clause": clause_text(self.clause) or None,
            "weight": self.weight,
            "hard": self.hard,
            "status": self.status,
            "reason": self.reason,
            "origin": self.origin,
            "source": written
            and {"line": written.line, "clause": clause_text(written.clause), "weight": written.weight},
            "mapping": mapping and mapping._asdict(),
            "before_edits": clause_text(self.start) if self.start else None,
            "diagnosis": self.bins and {"bins": self.bins._asdict(), "marks": self.marks},
            "edits": [{"action": edit.action, "literal": literal_text(edit.literal)} for edit in self.edits],
        }
