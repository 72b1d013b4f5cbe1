"""Nudges whatever is overdue, and syncs the configuration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from crcr.domain.configuration import Heartbeat
from crcr.domain.work import CLAIM_SECONDS
from crcr.log import logger
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.stores.levels import Heartbeats
from crcr.stores.records import WorkRecords

NAME = "sweep"
# Keeps a sweep within its time limit. The oldest go first, and the next sweep takes the rest.
MOST_PER_SHARD = 500


@dataclass(frozen=True)
class Sweep:
    stores: Sequence[WorkRecords[Any]]
    syncs: Sequence[Callable[[], None]]
    heartbeats: Heartbeats
    nudges: Nudges
    clock: Clock

    def __call__(self) -> None:
        """One part's failure stops no other part, but does leave the heartbeat out."""
        failures = []
        parts: list[Callable[[], None]] = [partial(self._nudge_overdue, store) for store in self.stores]
        for part in [*parts, *self.syncs]:
            try:
                part()
            except Exception as error:  # noqa: BLE001
                failures.append(error)
        if failures:
            raise ExceptionGroup("the sweep failed in part", failures)
        self.heartbeats.save(Heartbeat(NAME, self.clock()))

    def take_back_claims(self) -> None:
        """For a process that knows itself to be the only worker, and has just started."""
        now = self.clock()
        for store in self.stores:
            for key in [key for shard in store.due_by(now + CLAIM_SECONDS) for key in shard]:
                store.update(key, lambda record: replace(record, work=record.work.abandoned(now)))

    def _nudge_overdue(self, store: WorkRecords[Any]) -> None:
        keys = [key for shard in store.due_by(self.clock()) for key in islice(shard, MOST_PER_SHARD)]
        self.nudges.send_now(store, keys)
        if keys:
            logger.debug("Nudged overdue work", kind=store.kind, records=len(keys))
