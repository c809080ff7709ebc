"""A body of rows and its reading options, described for OpenAPI."""

from typing import Any

from pydantic import BaseModel

from steelyard.app.store.references import TableUrl
from steelyard.core.tables.options import ReadOptions

_ROWS = {"rows": [{"age": 34, "city": "Leeds", "churn": "no"}]}
_EVIDENCE = {"evidence": "smokes(Ann)\nfriends(Ann, Bob)", "query": ["cancer"]}
_STORED = {"dataset": "ds_0647f1c2a9b3d05e8c41f7a2"}


class SentRows(BaseModel):
    rows: list[dict[str, Any]]


def rows_body(
    *,
    stored: bool = False,
    relational: bool = False,
    by_url: bool = False,
    options: type[BaseModel] = ReadOptions,
) -> dict[str, Any]:
    """For a route that reads its own body: rows, and perhaps a stored data set, a URL or evidence."""
    examples: dict[str, Any] = {"SentRows": _ROWS}
    examples |= {"Selection": _STORED} if stored else {}
    examples |= {"Question": _EVIDENCE} if relational else {}
    shapes = [{"$ref": f"#/components/schemas/{name}"} for name in examples]
    if by_url:
        examples["TableUrl"] = {"url": "s3://history/orders/"}
        shapes.append(TableUrl.model_json_schema())
    file = {"type": "string", "format": "binary"}
    content = {
        "application/json": {
            "schema": {"anyOf": shapes} if len(shapes) > 1 else shapes[0],
            "examples": {name: {"value": example} for name, example in examples.items()},
        },
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": file}, "required": ["file"]}
        },
        "application/octet-stream": {"schema": file},
    }
    fields = options.model_json_schema()["properties"] | ReadOptions.model_json_schema()["properties"]
    # A generated client sends every default that it knows of, as if its user had chosen it.
    schemas = {name: {k: v for k, v in field.items() if k != "default"} for name, field in fields.items()}
    parameters = [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in schemas.items()
    ]
    return {"requestBody": {"required": True, "content": content}, "parameters": parameters}
