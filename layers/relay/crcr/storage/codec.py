"""The stored form of a record: a byte for the format version, a byte for the packing, then JSON."""

import zlib
from typing import TypeVar

import msgspec

from crcr.core.errors import TooLarge, Unavailable
from crcr.storage.tables import MAX_BODY_BYTES

FORMAT_VERSION = 1

_PLAIN, _ZLIB = b"j", b"z"
# DynamoDB charges for each kilobyte written, and the keys take part of the first.
_COMPRESS_ABOVE = 500

T = TypeVar("T")


def encode(record: object) -> bytes:
    text = msgspec.json.encode(record)
    packed = _ZLIB + zlib.compress(text) if len(text) > _COMPRESS_ABOVE else _PLAIN + text
    if len(packed) >= MAX_BODY_BYTES:
        raise TooLarge(f"too large to store: {len(packed):,} bytes compressed, and the limit is {MAX_BODY_BYTES:,}")
    return bytes([FORMAT_VERSION]) + packed


def decode(body: bytes, shape: type[T]) -> T:
    if body[0] > FORMAT_VERSION:
        raise Unavailable(
            f"the stored data has format {body[0]}, and this version of crcr reads up to {FORMAT_VERSION}: upgrade it"
        )
    return msgspec.json.decode(zlib.decompress(body[2:]) if body[1:2] == _ZLIB else body[2:], type=shape)
