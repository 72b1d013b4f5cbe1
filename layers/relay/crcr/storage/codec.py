"""The stored form of a record: a byte for the format version, a byte for the packing, then JSON."""

import zlib
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.inspect import type_info

from crcr.core.errors import TooLarge, Unreadable
from crcr.storage.tables import MAX_BODY_BYTES
from crcr.storage.unknown_values import UNKNOWN, carried_over, known_part
from crcr.storage.upgrade import Upgrade, upgraded, with_schema

FORMAT_VERSION = 1

_PLAIN, _ZLIB = b"j", b"z"
# DynamoDB charges for each kilobyte written, and the keys take part of the first.
_COMPRESS_ABOVE = 500

T = TypeVar("T")


def encode(record: object, upgrades: Sequence[Upgrade] = (), replacing: bytes | None = None) -> bytes:
    """What only a later release knows of the body that it is `replacing` is kept."""
    text = with_schema(msgspec.json.encode(record), upgrades)
    if replacing:
        stored = upgraded(_unpacked(replacing), upgrades)
        if (read := with_schema(msgspec.json.encode(_parsed(stored, type(record))), upgrades)) != stored:
            text = msgspec.json.encode(carried_over(*map(msgspec.json.decode, (stored, read, text))))
    packed = _ZLIB + zlib.compress(text) if len(text) > _COMPRESS_ABOVE else _PLAIN + text
    if len(packed) >= MAX_BODY_BYTES:
        raise TooLarge(f"too large to store: {len(packed):,} bytes compressed, and the limit is {MAX_BODY_BYTES:,}")
    return bytes([FORMAT_VERSION]) + packed


def decode(body: bytes, shape: type[T], upgrades: Sequence[Upgrade] = ()) -> T:
    return _parsed(upgraded(_unpacked(body), upgrades), shape)


def _unpacked(body: bytes) -> bytes:
    if body[0] > FORMAT_VERSION:
        raise Unreadable(
            f"the stored data has format {body[0]}, and this version of crcr reads up to {FORMAT_VERSION}: upgrade it"
        )
    return zlib.decompress(body[2:]) if body[1:2] == _ZLIB else body[2:]


def _parsed(text: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        if (known := known_part(msgspec.json.decode(text), type_info(shape))) is UNKNOWN:
            raise Unreadable(f"a later version of crcr stored this record: upgrade it. {error}") from error
        return msgspec.json.decode(msgspec.json.encode(known), type=shape)
