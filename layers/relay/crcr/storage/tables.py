"""The table seam: what DynamoDB and SQLite both provide. Any call may raise Unavailable."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from msgspec import Struct

# DynamoDB holds 400 KB in an item, keys and attribute names included.
MAX_BODY_BYTES = 390_000


class TableName(StrEnum):
    LEVELS = "levels"
    OVERRIDES = "overrides"
    DISPATCHES = "dispatches"
    JOBS = "jobs"


class Index(StrEnum):
    """Both are sparse and eventually consistent."""

    DUE = "due"  # holds keys only
    LISTING = "listing"


class Key(NamedTuple):
    partition: str
    sort: str


class Address(NamedTuple):
    table: TableName
    key: Key


class Item(Struct, frozen=True):
    key: Key
    version: int = 0
    body: bytes = b""
    expires_at: int | None = None  # an expired item stays readable until the table gets round to it
    due: Key | None = None
    listing: Key | None = None
    total: int = 0  # of a counter


class Conflict(Exception):
    """Another write came first."""


class Table(Protocol):
    def get(self, key: Key) -> Item | None:
        """Strongly consistent."""

    def put(self, item: Item) -> None:
        """Raises Conflict unless the stored version is one less than the item's; 0 stands for no item."""

    def add(self, key: Key, amount: int, expires_at: int) -> int:
        """Adds to a counter atomically, and returns its new value."""

    def query(
        self,
        partition: str,
        *,
        index: Index | None = None,
        prefix: str | None = None,
        below: str | None = None,
        above: str | None = None,
        descending: bool = False,
        page_size: int = 200,
    ) -> Iterator[Item]:
        """Items in sort-key order, fetched page by page. One of `prefix`, `below` and `above` narrows the sort key."""


class Database(Protocol):
    def table(self, name: TableName) -> Table: ...

    def get_many(self, addresses: Sequence[Address]) -> dict[Address, Item | None]:
        """In one request, each strongly consistent. It may leave some out, which says nothing of them."""
