"""Reading a JSON request body within the limits."""

import json
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from crcr.core import limits
from crcr.core.errors import Malformed, TooLarge

T = TypeVar("T")

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise TooLarge(f"the body has {size:,} bytes, and the limit is 5 MB ({limits.BODY_BYTES:,} bytes)")


def read_object(body: bytes) -> dict[str, Any]:
    if _too_deep(body):
        raise Malformed(f"the body is nested too deeply: the limit is {limits.BODY_DEPTH} levels")
    try:
        # The standard parser takes NaN and lone surrogates, which real test reports contain.
        value = json.loads(body.decode("utf-8-sig"))
    except ValueError as error:
        raise Malformed(f"the body is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise Malformed("the body must be a JSON object")
    return value


def compact(value: object) -> bytes:
    # `backslashreplace` writes a lone surrogate as the JSON escape that it arrived in.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _too_deep(body: bytes) -> bool:
    """Counts brackets outside strings, so that the parser never recurses into a hostile body."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.split(b'"')[::2]).translate(None, _NOT_BRACKETS)
    return max(accumulate(map(_STEP.__getitem__, brackets)), default=0) > limits.BODY_DEPTH


def convert_payload(body: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(f"the payload is not as GitHub sends it: {error}") from error
