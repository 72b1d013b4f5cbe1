"""Records that stand in the due index while they have work outstanding."""

import zlib
from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar

from msgspec.structs import replace

from crcr.core.times import sortable
from crcr.storage.records import Records
from crcr.storage.tables import Index, Item, Key
from crcr.tasks.model import TaskRecord
from crcr.tasks.queues import QueueName

W = TypeVar("W", bound=TaskRecord)


class TaskStore(Records[W]):
    """A kind of task: its name, its record and its queue. Work that was given up stays in the index too."""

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

    def _put(self, record: W, old: Item | None) -> Item:
        return super()._put(replace(record, work=record.work.stamped(self._clock())), old)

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


TaskStores = tuple[TaskStore[Any], ...]
