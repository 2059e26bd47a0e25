"""JSON as agents really write it.

msgspec is fast and keeps integers of any size, but refuses lone surrogates, which JavaScript agents send after cutting
a string in two, and NaN. The standard library takes both, so it gets the documents that msgspec turns down.
"""

import json
from typing import Any

import msgspec

Json = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def loads(document: bytes | str) -> Any:
    """Raises ValueError for anything that is not JSON, or is nested past the interpreter's recursion limit."""
    try:
        try:
            return _decode(document)
        except ValueError:
            return json.loads(document)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def dumps_text(value: Any) -> str:
    return dumps(value).decode()


def loads_object(document: bytes | str) -> Json | None:
    """The object in `document`, or None if it holds anything else."""
    try:
        value = loads(document)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
