"""Nudges whatever is overdue, syncs the configuration, and looks for missed webhooks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from msgspec.structs import replace

from crcr.domain.configuration import Heartbeat
from crcr.domain.work import CLAIM_SECONDS
from crcr.log import logger
from crcr.ports.metrics import Measure, Meter
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.stores.levels import Heartbeats
from crcr.stores.records import WorkRecords

NAME = "sweep"
# Keeps a sweep within its time limit. The oldest go first, and the next sweep takes the rest.
MOST_PER_SHARD = 500

T = TypeVar("T")


@dataclass(frozen=True)
class Sweep:
    stores: Sequence[WorkRecords[Any]]
    syncs: Sequence[Callable[[], bool]]  # each says whether it is in order
    heartbeats: Heartbeats
    nudges: Nudges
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

        delays = [tried(partial(self._nudge_overdue, store)) or 0 for store in self.stores]
        self.measure(Measure.OVERDUE_SECONDS, max(delays))
        self.measure(Measure.SYNC_FAILURES, sum(not tried(sync) for sync in self.syncs))
        if failures:
            raise ExceptionGroup("the sweep failed in part", failures)
        self.heartbeats.save(Heartbeat(NAME, self.clock()))
        self.measure(Measure.SWEEPS, 1)

    def take_back_claims(self) -> None:
        """For a process that knows itself to be the only worker, and has just started."""
        now = self.clock()
        for store in self.stores:
            for _, key in [due for shard in store.due_by(now + CLAIM_SECONDS) for due in shard]:
                store.update(key, lambda record: replace(record, work=record.work.abandoned(now)))

    def _nudge_overdue(self, store: WorkRecords[Any]) -> float:
        """Returns how long the oldest has been due."""
        now = self.clock()
        due = [entry for shard in store.due_by(now) for entry in islice(shard, MOST_PER_SHARD)]
        self.nudges.send_now(store, [key for _, key in due])
        if due:
            logger.debug("Nudged overdue work", kind=store.kind, records=len(due))
        return now - min((at for at, _ in due), default=now)
