"""The one step through which every stored record is read.

A store lists the upgrades of its records, and a record's `schema` says how many it has had. The first release drops
that field when it writes, so an upgrade must do no harm if it runs twice.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

# Changes a record's JSON in place.
Upgrade = Callable[[dict[str, Any]], None]


class _Header(Struct):
    schema: int = 0


def upgraded(text: bytes, upgrades: Sequence[Upgrade]) -> bytes:
    missing = upgrades[msgspec.json.decode(text, type=_Header).schema :] if upgrades else ()
    if not missing:
        return text
    fields = msgspec.json.decode(text)
    for upgrade in missing:
        upgrade(fields)
    return msgspec.json.encode(fields | {"schema": len(upgrades)})


def with_schema(text: bytes, upgrades: Sequence[Upgrade]) -> bytes:
    return b'%s,"schema":%d}' % (text[:-1], len(upgrades)) if upgrades else text
