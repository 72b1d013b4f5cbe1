"""Enqueues what is overdue, syncs the configuration, looks for missed webhooks, and notices a clock that went back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from msgspec.structs import replace

from crcr.core.clock import Clock, is_ahead
from crcr.core.log import logger
from crcr.core.metrics import Measure, Meter
from crcr.core.times import HOUR, duration
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.heartbeats import Heartbeat, Heartbeats
from crcr.tasks.store import TaskStore, TaskStores, W

NAME = "sweep"
# Keeps a sweep within its time limit. The oldest go first, and the next sweep takes the rest.
MOST_PER_SHARD = 500
# But for a deadline, a longer wait may have been set while the clock was ahead between two sweeps.
LONGEST_USUAL_WAIT = 6 * HOUR

T = TypeVar("T")


@dataclass(frozen=True)
class Sweep:
    stores: TaskStores
    syncs: Sequence[Callable[[], bool]]  # each says whether it is in order
    heartbeats: Heartbeats
    request_resync: Callable[[str], None]
    tasks: TaskQueue
    measure: Meter
    clock: Clock

    def __call__(self) -> None:
        """One part's failure stops no other part, but does leave the heartbeat out."""
        failures: list[Exception] = []

        def tried(part: Callable[[], T]) -> T | None:
            try:
                return part()
            except Exception as error:  # noqa: BLE001
                failures.append(error)
                return None

        began_at = self.clock()
        last = tried(partial(self.heartbeats.get, self.heartbeats.key(NAME)))
        tried(partial(self._follow_step_back, last.at if last else 0))
        delays = [tried(partial(self._enqueue_overdue, store)) or 0 for store in self.stores]
        self.measure(Measure.OVERDUE_SECONDS, max(delays))
        self.measure(Measure.SYNC_FAILURES, sum(not tried(sync) for sync in self.syncs))
        tried(partial(self._follow_step_back, began_at))
        if failures:
            raise ExceptionGroup("the sweep failed in part", failures)
        self.heartbeats.save(Heartbeat(NAME, self.clock()))
        self.measure(Measure.SWEEPS, 1)

    def take_back_leases(self) -> None:
        """For a process that knows itself to be the only worker, and has just started."""
        now = self.clock()
        for store in self.stores:
            for key in {*(key for shard in store.due_by(now) for _, key in shard), *store.later_than(now)}:
                store.update(key, partial(_taken_back, now=now, keep_wait=not store.has_deadlines))

    def _follow_step_back(self, clock_was: float) -> None:
        """The heartbeat keeps its time until this has worked, so a failure is tried again."""
        now = self.clock()
        if not is_ahead(clock_was, now):
            return
        logger.warning("The clock has gone back", by=duration(clock_was - now))
        for store in self.stores:
            self.tasks.enqueue_now(store, store.later_than(now), clock_was)
        # A check that was written meanwhile may be wrong now, and has no work outstanding.
        self.request_resync("clock")

    def _enqueue_overdue(self, store: TaskStore[Any]) -> float:
        """Returns how long the oldest has been due."""
        now = self.clock()
        shards = store.due_by(now if store.has_deadlines else None)
        entries = (entry for shard in shards for entry in islice(shard, MOST_PER_SHARD))
        due = [(at, key) for at, key in entries if not round(now, 6) < at < now + LONGEST_USUAL_WAIT]
        self.tasks.enqueue_now(store, [key for _, key in due])
        if due:
            logger.debug("Enqueued overdue work", kind=store.kind, records=len(due))
        return now - min([now, *(at for at, _ in due)])


def _taken_back(record: W, now: float, keep_wait: bool) -> W:
    return replace(record, work=record.work.set_back(now, keep_wait=keep_wait).abandoned(now))
