"""/v1/margins"""

from anyio import to_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel

from steelyard.app.api.context import Service
from steelyard.app.api.memory import within_machine
from steelyard.app.api.problems import documented
from steelyard.app.api.requests.bodies import spooled
from steelyard.core.tables.read import memory_needed
from steelyard.core.tasks.rake.margins import Margins
from steelyard.core.tasks.rake.margins_file import read_margins
from steelyard.core.validation import validated

router = APIRouter(prefix="/v1/margins", tags=["jobs"])

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_NAME = {"name": "name", "in": "query", "schema": {"type": "string"}, "description": "The file's name."}


class ReadMargins(BaseModel):
    margins: Margins


@router.post(
    "",
    responses=documented(413, 422),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}, "parameters": [_NAME]},
)
async def read_margins_file(service: Service, request: Request) -> ReadMargins:
    """A file of a population's shares, as a weights job's `margins`. Nothing is stored."""
    async with spooled(request, service.settings.max_upload_mb) as sent:
        cost = within_machine(await to_thread.run_sync(memory_needed, sent.path))
        async with service.memory.admit("upload", cost) as run:
            margins = await run(read_margins, sent.path, sent.name or "the file")
    return validated(ReadMargins.model_validate, {"margins": margins})
