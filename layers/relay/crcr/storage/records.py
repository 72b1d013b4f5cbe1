"""Typed records in a table, changed by compare-and-swap."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, ClassVar, Generic, TypeVar

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.core.errors import Unavailable
from crcr.core.times import DAY, sortable
from crcr.storage import codec
from crcr.storage.renames import Names
from crcr.storage.tables import Conflict, Index, Item, Key, Table
from crcr.tasks.model import Workable
from crcr.tasks.queues import QueueName

# Each conflict means that another writer got through, so this only bounds a pathological queue.
MAX_CONFLICTS = 100

T = TypeVar("T")
W = TypeVar("W", bound=Workable)


@dataclass(frozen=True)
class Versioned(Generic[T]):
    version: int
    record: T


@dataclass
class _Held:
    store: object
    key: Key
    written: tuple[int, Any] | None = None  # a version and its record
    expires_at: int | None = None  # as it was read
    changes: list[Callable[[Any], Any]] = field(default_factory=list)


_IN_HAND: ContextVar[_Held | None] = ContextVar("in hand", default=None)


class Records(Generic[T]):
    """A repo goes by its present name outside the table, and inside by the one that it is filed under."""

    shape: type[T]
    names_a_repo: ClassVar[bool] = False

    def __init__(self, table: Table, clock: Clock, names: Callable[[], Names] = Names) -> None:
        self._table = table
        self._clock = clock
        self._names = names

    def _filed(self, repo: str) -> str:
        return self._names().filed(repo).lower()

    def _renamed(self, record: Any, rename: Callable[[str], str]) -> T:
        renamed: T = replace(record, repo=rename(record.repo))
        return renamed

    def _translated(self, record: T, way: Callable[[Names, str], str]) -> T:
        if self.names_a_repo and (names := self._names()).filed_as:
            return self._renamed(record, partial(way, names))
        return record

    def key_of(self, record: T) -> Key:
        raise NotImplementedError

    def _expires_at(self, record: T) -> float | None:
        return None

    def _listing(self, record: T) -> Key | None:
        return None

    def _due(self, record: T) -> Key | None:
        return None

    def get(self, key: Key) -> T | None:
        return self._live(self._table.get(key))

    def create(self, record: T) -> bool:
        """False if it exists already."""
        try:
            self._put(record, version=1)
        except Conflict:
            return False
        return True

    def upsert(self, key: Key, change: Callable[[T | None], T]) -> T:
        """`change` runs again after a conflict. If it returns what it was given, nothing is written."""
        record = self._swap(key, change)
        assert record is not None
        return record

    def update(self, key: Key, change: Callable[[T], T]) -> T | None:
        """As `upsert`, for a record that must exist; None if it does not."""
        return self._swap(key, lambda record: None if record is None else change(record))

    def update_from(self, read: Versioned[T], change: Callable[[T], T]) -> T | None:
        """As `update`, for a record that was just read. It is read again only after a conflict."""
        key = self.key_of(read.record)
        held = _Held(self, key, (read.version, read.record))
        return self._swap(key, lambda record: None if record is None else change(record), held)

    def save(self, record: T) -> None:
        self.upsert(self.key_of(record), lambda _: record)

    def discard(self, key: Key) -> None:
        """Has it expire, since no function may delete. It can then be saved again, but not created."""
        item = self._table.get(key)
        if item and self._live(item) is not None:
            # Not now, from which the clock may go back; and DynamoDB keeps what expired over five years ago.
            expired = replace(item, version=item.version + 1, expires_at=int(self._clock() - 2 * 365 * DAY))
            try:
                self._table.put(expired)
            except Conflict as error:
                raise Unavailable(f"another writer is at work on {key.partition}") from error

    def update_soon(self, key: Key, change: Callable[[T], T]) -> None:
        """For a fact that a crash may lose. While the record is in hand, it goes with the next write."""
        if held := self._held(key):
            held.changes.append(change)
        else:
            self.update(key, change)

    @contextmanager
    def in_hand(self, key: Key) -> Iterator[None]:
        """Inside, a change starts from this thread's last write of the record, and reads it only after a conflict."""
        token = _IN_HAND.set(_Held(self, key))
        try:
            yield
        finally:
            _IN_HAND.reset(token)

    def _held(self, key: Key) -> "_Held | None":
        held = _IN_HAND.get()
        return held if held and held.store is self and held.key == key else None

    def _swap(self, key: Key, change: Callable[[T | None], T | None], held: _Held | None = None) -> T | None:
        held = held or self._held(key) or _Held(self, key)
        for _ in range(MAX_CONFLICTS):
            remembered, held.written = held.written, None
            version, before = remembered or self._read(key, held)
            after = change(before and reduce(lambda record, each: each(record), held.changes, before))
            if after is None or after == before:
                if remembered:
                    # No write would prove that it is still so.
                    continue
                return after
            try:
                self._put(after, version + 1, held.expires_at)
            except Conflict:
                continue
            held.written, held.changes = (version + 1, after), []
            return after
        raise Unavailable(f"too many writers at once on {key.partition}")

    def _read(self, key: Key, held: _Held) -> tuple[int, T | None]:
        item = self._table.get(key)
        held.expires_at = item.expires_at if item else None
        return item.version if item else 0, self._live(item)

    def _put(self, record: T, version: int, kept_until: int | None = None) -> None:
        """An expiry is never brought forward, since the clock may be behind."""
        expires_at = self._expires_at(record)
        self._table.put(
            Item(
                self.key_of(record),
                version,
                codec.encode(self._translated(record, Names.filed)),
                None if expires_at is None else max(int(expires_at), kept_until or 0),
                self._due(record),
                self._listing(record),
            )
        )

    def _live(self, item: Item | None) -> T | None:
        if item is None or (item.expires_at is not None and item.expires_at <= self._clock()):
            return None
        return self._translated(codec.decode(item.body, self.shape), Names.present)

    def _all_live(self, items: Iterator[Item]) -> Iterator[T]:
        return (record for item in items if (record := self._live(item)) is not None)


class OnePerRepo(Records[T]):
    """A record for each repo, all in one partition."""

    partition: ClassVar[str]
    prefix: ClassVar[str] = ""
    names_a_repo = True

    def key(self, repo: str) -> Key:
        return Key(self.partition, self.prefix + self._filed(repo))

    def key_of(self, record: T) -> Key:
        return self.key(self._repo_of(record))

    def of(self, repo: str) -> T | None:
        return self.get(self.key(repo))

    def by_repo(self) -> dict[str, T]:
        """Keyed by the name in lower case."""
        items = self._table.query(self.partition, prefix=self.prefix, page_size=2_000)
        return {self._repo_of(record).lower(): record for record in self._all_live(items)}

    def _repo_of(self, record: Any) -> str:
        return str(record.repo)


class WorkRecords(Records[W]):
    """Records that stand in the due index while they have work outstanding, or were given up."""

    kind: ClassVar[str]
    queue: ClassVar[QueueName] = QueueName.REPORT
    # While such work fails, the upstream's checks are out of date, and the operators are told.
    bears_on_checks: ClassVar[bool] = False
    # What GitHub answers it may be the backend's own fault.
    calls_a_backend: ClassVar[bool] = False
    # Spreads a busy kind over index partitions. Stored keys depend on it: it may grow, never shrink.
    due_shards: ClassVar[int] = 1
    # Its step works out from the clock how long to wait, which may be weeks, and does no harm by running early.
    has_deadlines: ClassVar[bool] = False

    def _put(self, record: W, version: int, kept_until: int | None = None) -> None:
        super()._put(replace(record, work=record.work.stamped(self._clock())), version, kept_until)

    def _due(self, record: W) -> Key | None:
        key = self.key_of(record)
        spread = zlib.crc32("".join(key).encode())
        if record.work.indexed_at is not None:
            return Key(f"{self.kind}#{spread % self.due_shards}", sortable(record.work.indexed_at))
        if record.work.given_up_at is not None:
            return Key(f"{self.kind}#given-up", sortable(record.work.given_up_at))
        return None

    def due_by(self, time: float | None) -> list[Iterator[tuple[float, Key]]]:
        """Each shard's times and keys, oldest first. The index lags, so the records have the last word."""
        return [self._from_index(f"{self.kind}#{shard}", time, descending=False) for shard in range(self.due_shards)]

    def given_up(self, by: float | None = None) -> Iterator[tuple[float, Key]]:
        """Newest first."""
        return self._from_index(f"{self.kind}#given-up", by, descending=True)

    def later_than(self, time: float) -> list[Key]:
        """Those that are due after it, or were given up after it."""
        partitions = (f"{self.kind}#{shard}" for shard in (*range(self.due_shards), "given-up"))
        return [
            item.key for each in partitions for item in self._table.query(each, index=Index.DUE, above=sortable(time))
        ]

    def get_given_up(self, key: Key) -> W | None:
        """Safe with a caller's key, which may be that of another kind of record."""
        item = self._table.get(key)
        return self._live(item) if item and item.due and item.due.partition == f"{self.kind}#given-up" else None

    def _from_index(self, partition: str, by: float | None, *, descending: bool) -> Iterator[tuple[float, Key]]:
        below = None if by is None else f"{sortable(by)}~"
        items = self._table.query(partition, index=Index.DUE, below=below, descending=descending)
        return ((float(item.due.sort), item.key) for item in items if item.due)
