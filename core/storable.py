"""The model file: a safetensors file whose `manifest` tensor is JSON describing a tree of dataclasses.

Loading builds only classes marked `@storable` and runs no code from the file. A class's stored name and
its field names are part of the format: a new field needs a default. For any other change, store the class
under a new name, raise `FORMAT_VERSION`, and let a function in `models/older_formats.py` build it from the
old one's fields.

A file may come from anyone. So a class whose arrays reach a compiled loop has `check_indices`, for loading.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError

FORMAT_VERSION = 3

NOT_STORED = {"stored": False}
"""The metadata of a field that stays out of the file."""

T = TypeVar("T")
_HOMES = (
    *("models.model", "auto.ensemble", "auto.source.additive", "learners.knn", "learners.svm.kernel"),
    *("transfer.unseen", "transfer.boosting.ensembles", "transfer.joint.voters", "relational.model"),
    *("models.older_formats", "methods", "tasks.library"),
)
"""Modules that import storable classes. Only the last two, for weights, need scikit-learn."""

_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError
"""What fields that make no sense raise."""

_BUILDERS: dict[str, Callable[..., Any]] = {}
_NAMES: dict[type, str] = {}


@dataclasses.dataclass(frozen=True)
class Attachment:
    """Large bytes that many models hold, such as a pretrained encoder. `attachment` makes one."""

    digest: str
    content: bytes = dataclasses.field(compare=False, repr=False)


_IN_MEMORY: WeakValueDictionary[str, Attachment] = WeakValueDictionary()


def attachment(content: bytes) -> Attachment:
    """A process keeps one copy of equal contents."""
    digest = hashlib.sha256(content).hexdigest()
    return _IN_MEMORY.setdefault(digest, Attachment(digest, content))


def storable(name: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be stored.

    Its fields may be JSON values, numeric arrays, CSR arrays, bytes, attachments, other storables, and
    lists, tuples and string-keyed dicts of those.
    """

    def register(cls: type[T]) -> type[T]:
        if _BUILDERS.setdefault(name, cls) is not cls:
            raise TypeError(f"Two classes are stored as {name!r}.")
        _NAMES[cls] = name
        return cls

    return register


def converts(name: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Let a function stand in for a class that an earlier release stored. It takes that class's fields."""
    return lambda build: _BUILDERS.setdefault(name, build)


def to_bytes(value: object, detached: dict[str, bytes] | None = None) -> bytes:
    """A whole file, unless `detached` is given: attachments then go there, under their digests."""
    # Keyed by identity, so that rows shared by an ensemble's members are stored once. Holding each
    # original keeps its identity from being reused.
    arrays: dict[int, tuple[str, NDArray[Any]]] = {}
    attachments: dict[str, bytes] = {}

    def describe(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, list):
            return [describe(member) for member in item]
        if isinstance(item, tuple):
            return {"tuple": describe(list(item))}
        if isinstance(item, dict):
            return {"dict": {key: describe(member) for key, member in item.items()}}
        if isinstance(item, np.ndarray):
            return {"array": arrays.setdefault(id(item), (str(len(arrays)), item))[0]}
        if isinstance(item, bytes | bytearray):
            return {"bytes": describe(np.frombuffer(item, np.uint8))}
        if isinstance(item, Attachment):
            attachments[item.digest] = item.content
            return {"attachment": item.digest}
        if isinstance(item, sparse.csr_array):
            return {"csr": describe([(item.data, item.indices, item.indptr), item.shape])}
        if type(item) not in _NAMES:
            raise TypeError(f"A {type(item).__name__} cannot be stored.")
        stored = (field for field in dataclasses.fields(item) if field.metadata != NOT_STORED)
        fields = {field.name: describe(getattr(item, field.name)) for field in stored}
        return {"class": _NAMES[type(item)], "fields": fields}

    root = describe(value)
    manifest = json.dumps({"format_version": FORMAT_VERSION, "root": root, "attachments": list(attachments)})
    # safetensors writes an array's memory as it lies, so it must lie in C order.
    tensors = {key: np.asarray(array, order="C") for key, array in arrays.values()}
    if detached is None:
        tensors |= {digest: np.frombuffer(content, np.uint8) for digest, content in attachments.items()}
    else:
        detached |= attachments
    return safetensors.numpy.save({**tensors, "manifest": np.frombuffer(manifest.encode(), np.uint8)})


def from_bytes(data: bytes, fetch: Callable[[str], bytes] | None = None) -> Any:
    """`fetch` gives an attachment that was detached from the file, by its digest."""
    try:
        tensors = safetensors.numpy.load(data)
        manifest = json.loads(tensors["manifest"].tobytes())
        version = int(manifest["format_version"])
    except (safetensors.SafetensorError, *_DAMAGE) as error:
        raise InputError("This is not a Steelyard model file.", code="unreadable_model") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Steelyard.",
            code="unreadable_model",
        )
    if version < FORMAT_VERSION:
        import_module("steelyard.core.models.older_formats")

    @cache
    def attached(digest: str) -> Attachment:
        found = None
        if digest in tensors:
            found = attachment(tensors.pop(digest).tobytes())
        elif fetch:
            found = _IN_MEMORY.get(digest) or attachment(fetch(digest))
        if not found or found.digest != digest:
            raise InputError("The model's text encoder is missing or damaged.", code="unreadable_model")
        return found

    def build(node: Any) -> Any:
        match node:
            case list():
                return [build(member) for member in node]
            case {"tuple": members}:
                return tuple(build(members))
            case {"dict": members}:
                return {key: build(member) for key, member in members.items()}
            case {"array": key}:
                return tensors[key]
            case {"bytes": array}:
                return build(array).tobytes()
            case {"attachment": digest}:
                return attached(digest)
            case {"csr": [parts, shape]}:
                matrix = sparse.csr_array(build(parts), shape=build(shape))
                matrix.check_format(full_check=True)
                return matrix
            case {"class": name, "fields": fields}:
                return _built(name, {key: build(member) for key, member in fields.items()})
            case _:
                return node

    try:
        return build(manifest["root"])
    except InputError:
        raise
    except _DAMAGE as error:
        message = f"The model's file is damaged, or from a later release: {error}"
        raise InputError(message, code="unreadable_model") from error


def loaded_size(data: bytes) -> int:
    """About the most memory that the file's value takes in use, without detached attachments.

    Arrays are held again in compiled form, and the manifest's numbers and words become objects and indexes.
    """
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return 2 * len(data) + 12 * int(header["manifest"]["shape"][0])


def parts(value: Any) -> Iterator[Any]:
    """The dataclasses that a value's file holds, inner ones first."""
    if dataclasses.is_dataclass(value):
        yield from parts(
            [getattr(value, f.name) for f in dataclasses.fields(value) if f.metadata != NOT_STORED]
        )
        yield value
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from parts(member)


def identity(part: Any) -> Hashable:
    """Equal for a part that a model holds twice. Loading copies such a part, but not its arrays."""
    if dataclasses.is_dataclass(part):
        return type(part).__name__, identity(
            [getattr(part, field.name) for field in dataclasses.fields(part)]
        )
    if isinstance(part, list):
        return tuple(map(identity, part))
    return id(part) if isinstance(part, np.ndarray) else part


def _is_known(name: str) -> bool:
    """Only as much of the product is imported as it takes to find the class."""
    for module in _HOMES:
        if name not in _BUILDERS:
            import_module(f"steelyard.core.{module}")
    return name in _BUILDERS


def _built(name: str, fields: dict[str, Any]) -> Any:
    if not _is_known(name):
        message = f"The model holds a {name!r}, which this release lacks. Upgrade Steelyard."
        raise InputError(message, code="unreadable_model")
    part = _BUILDERS[name](**fields)
    if hasattr(part, "check_indices"):
        part.check_indices()
    return part


def made_whole(data: bytes, fetch: Callable[[str], bytes]) -> bytes:
    """The file with the attachments that were detached from it. One that had none is not rewritten."""
    tensors = safetensors.numpy.load(data)
    digests = json.loads(tensors["manifest"].tobytes()).get("attachments", [])
    lacking = {digest: np.frombuffer(fetch(digest), np.uint8) for digest in digests if digest not in tensors}
    return safetensors.numpy.save(tensors | lacking) if lacking else data


def taken_apart(data: bytes) -> tuple[bytes, dict[str, bytes]]:
    """A whole file without its attachments, and those by their true digests. `made_whole` undoes it."""
    tensors = safetensors.numpy.load(data)
    listed = json.loads(tensors["manifest"].tobytes()).get("attachments", [])
    found = {digest: tensors[digest].tobytes() for digest in listed if digest in tensors}
    found = {digest: each for digest, each in found.items() if hashlib.sha256(each).hexdigest() == digest}
    rest = {name: tensor for name, tensor in tensors.items() if name not in found}
    return safetensors.numpy.save(rest) if found else data, found


def checked(value: T, answer: Callable[[T], Floats], expected: Floats) -> T:
    """`value`, once a stored and reloaded copy has answered as the fitted method did."""
    detached: dict[str, bytes] = {}  # A whole file would copy a text encoder three times.
    found = answer(from_bytes(to_bytes(value, detached), detached.__getitem__))
    if not np.allclose(found, expected, rtol=1e-3, atol=1e-4 * float(np.abs(expected).max())):
        raise RuntimeError(f"The stored {type(value).__name__} does not answer as the fitted one does.")
    return value
