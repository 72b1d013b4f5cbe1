"""Pages of records that sort by time and then by a digest."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from crcr.domain.errors import Malformed

PAGE_SIZE = 100
LARGEST_PAGE = 500

T = TypeVar("T")


def page(
    cursor: str | None, below: Callable[[str | None], Iterator[T]], place_of: Callable[[T], str], size: int = PAGE_SIZE
) -> tuple[list[T], str | None]:
    """The records below the cursor, and the cursor of the next page."""
    check_cursor(cursor)
    records = list(islice(below(cursor), size + 1))
    return records[:size], place_of(records[size - 1]) if len(records) > size else None


def check_cursor(cursor: str | None) -> None:
    if cursor is not None and not re.fullmatch(r"[0-9]{10}\.[0-9]{6}-[0-9a-f]{20}", cursor):
        raise Malformed("cursor must be the `next` of an earlier answer")
