"""Telling the workers that a record is due."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.core.errors import Unavailable
from crcr.core.log import logger
from crcr.storage.tables import Key
from crcr.tasks.queues import MAX_DELAY, Message, Queues
from crcr.tasks.store import TaskStore, W


class TaskMessage(Struct, frozen=True, omit_defaults=True):
    kind: str
    key: Key
    clock_was: float | None = None  # before it went back


class TaskQueue:
    def __init__(self, queue: Queues, clock: Clock) -> None:
        self._queue = queue
        self._clock = clock

    def mark(
        self,
        store: TaskStore[W],
        key: Key,
        change: Callable[[W], W] | None = None,
        *,
        at: float | None = None,
        or_create: W | None = None,
    ) -> None:
        """Makes a record due, now or `at`, after an optional change."""
        when = self._clock() if at is None else at

        def marked(record: W) -> W:
            return replace(change(record) if change else record, work=record.work.marked(when))

        if or_create is not None:
            self.enqueue(store, [store.upsert(key, lambda stored: marked(stored or or_create))])
        elif record := store.update(key, marked):
            self.enqueue(store, [record])

    def create(self, store: TaskStore[W], record: W) -> bool:
        """Stores a record that is due, unless it is there already. A repeat is enqueued too: its first may be lost."""
        is_new = store.create(record)
        self.enqueue(store, [record])
        return is_new

    def enqueue(self, store: TaskStore[W], records: Iterable[W]) -> None:
        """Enqueues those that will be due soon. The records are stored, so the sweeper makes up for a failure."""
        now = self._clock()
        messages = [
            _message(store.kind, store.key_of(record), delay=max(0, math.ceil(record.work.due_at - now)))
            for record in records
            # A worker that holds the lease sends the message itself, when it lets go.
            if record.work.due_at is not None and record.work.due_at <= now + MAX_DELAY
            if not record.work.is_leased(now)
        ]
        try:
            if messages:
                self._queue(store.queue).send(messages)
        except Unavailable as error:
            logger.warning("Could not queue work; the sweeper will", kind=store.kind, error=str(error))

    def enqueue_now(self, store: TaskStore[Any], keys: Sequence[Key], clock_was: float | None = None) -> None:
        if keys:
            self._queue(store.queue).send([_message(store.kind, key, 0, clock_was) for key in keys])


def _message(kind: str, key: Key, delay: int, clock_was: float | None = None) -> Message:
    # A record that concerns one repo has its name as the second part of the sort key.
    parts = key.sort.split("#")
    group = parts[1] if len(parts) > 1 else key.partition
    return Message(msgspec.json.encode(TaskMessage(kind, key, clock_was)).decode(), group, delay)
