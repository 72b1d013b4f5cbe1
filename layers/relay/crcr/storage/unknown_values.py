"""Keeps the fields and enum values of a later release, so that a rollback or a half-finished deploy loses nothing."""

from functools import partial
from typing import Any

from msgspec import inspect as types

UNKNOWN = object()


def known_part(value: Any, kind: types.Type) -> Any:
    """The JSON without enum values that this release lacks, or UNKNOWN if it cannot do without them.

    Where its enum has a `for_unknown`, that takes the place of such a value. Otherwise the field or entry is left out.
    """
    match kind:
        case types.Metadata():
            return known_part(value, kind.type)
        case types.UnionType() if value is not None:
            return known_part(value, kind.types[0])
        case types.EnumType() if value not in list(kind.cls):
            return kind.cls.for_unknown().value if hasattr(kind.cls, "for_unknown") else UNKNOWN
        case types.VarTupleType() | types.ListType():
            return [known for each in value if (known := known_part(each, kind.item_type)) is not UNKNOWN]
        case types.DictType():
            pairs = ((key, known_part(each, kind.value_type)) for key, each in value.items())
            return {key: each for key, each in pairs if each is not UNKNOWN and known_part(key, kind.key_type) == key}
        case types.StructType() if kind.array_like:
            entries = (known_part(each, field.type) for each, field in zip(value, kind.fields, strict=False))
            return [None if each is UNKNOWN else each for each in entries]
        case types.StructType():
            given = [
                (field, known_part(value[field.encode_name], field.type))
                for field in kind.fields
                if field.encode_name in value
            ]
            if any(each is UNKNOWN and field.required for field, each in given):
                return UNKNOWN
            return {field.encode_name: each for field, each in given if each is not UNKNOWN}
    return value


def carried_over(stored: Any, read: Any, new: Any) -> Any:
    """`new`, with whatever `stored` has that was lost when this release `read` it. All three are JSON."""
    if new == read:
        return stored
    if all(isinstance(each, dict) for each in (stored, read, new)):
        kept = {
            name: carried_over(stored[name], read[name], new[name]) for name in new if name in stored and name in read
        }
        return {name: each for name, each in stored.items() if name not in read} | new | kept
    if stored != read and all(isinstance(each, list) for each in (stored, read, new)):
        unread, originals = list(stored), []
        for entry in read:
            originals.append(max(unread, key=partial(_likeness, entry), default=entry))
            unread = [each for each in unread if each is not originals[-1]]
        return [originals[read.index(entry)] if entry in read else entry for entry in new] + unread
    return new


def _likeness(read: Any, stored: Any) -> int:
    if isinstance(read, dict) and isinstance(stored, dict):
        return sum(stored.get(name) == each for name, each in read.items())
    return int(read == stored)
