"""The OpenAPI document as a page."""

import json
from collections.abc import Mapping
from typing import Any

from steelyard.app.pages.site.frame import SitePage

IN_ORDER_OF_USE = ("datasets", "jobs", "models", "weights", "aliases", "methods")


def reference(document: Mapping[str, Any]) -> SitePage:
    groups: dict[str, list[dict[str, Any]]] = {tag: [] for tag in IN_ORDER_OF_USE}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            call = operation | {
                "method": method.upper(),
                "path": path,
                "example": _example(operation, document),
            }
            groups.setdefault(operation.get("tags", ["other"])[-1], []).append(call)
    return SitePage("reference", {"groups": groups, "schemas": document["components"]["schemas"]})


def _example(operation: Mapping[str, Any], document: Mapping[str, Any]) -> str:
    """A JSON body to start from: the call's own example, its schema's, or just the fields that it needs."""
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if body is None:
        return ""
    schema = body.get("schema", {})
    schemas = [
        document["components"]["schemas"][one["$ref"].rpartition("/")[2]] if "$ref" in one else one
        for one in schema.get("oneOf") or schema.get("anyOf") or [schema]
    ]
    examples = [one["value"] for one in body.get("examples", {}).values()]
    examples += [example for one in schemas for example in one.get("examples", [])]
    return json.dumps(
        examples[0] if examples else dict.fromkeys(schemas[0].get("required", []), ""), indent=2
    )
