"""Evidence and a query in a request, handed to a relational model."""

from collections.abc import Callable, Iterator
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict

from steelyard.app.api.answers import json_answer
from steelyard.app.api.requests.bodies import parse_json, spooled
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.settings import MEGABYTE
from steelyard.core.relational.language.alchemy import MAX_DB_CHARACTERS
from steelyard.core.validation import validated

BYTES_PER_CHARACTER = 1000
"""Of evidence, since its atoms multiply in grounding."""


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    evidence: str
    query: list[str]


async def answer_evidence(request: Request, use: Callable[[str, list[str]], dict[str, Any]]) -> Response:
    async with spooled(request, 2 * MAX_DB_CHARACTERS / MEGABYTE, setting="") as upload:

        def answer() -> Iterator[bytes]:
            question = validated(Question.model_validate, parse_json(upload.path.read_bytes()))
            yield bytes(json_answer(use(question.evidence, question.query)).body)

        cost = BYTES_PER_CHARACTER * upload.path.stat().st_size
        return await answer_in_pieces(request, "prediction", cost, answer, "application/json")
