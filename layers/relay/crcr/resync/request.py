"""Starts a resync of the open pull requests."""

from dataclasses import dataclass

from crcr.core.clock import Clock
from crcr.resync.model import Resync
from crcr.resync.store import Resyncs
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.model import Work


@dataclass(frozen=True)
class RequestResync:
    resyncs: Resyncs
    tasks: TaskQueue
    clock: Clock

    def __call__(self, delivery_id: str) -> None:
        now = self.clock()

        def afresh(last: Resync | None) -> Resync:
            generation, work = (last.generation + 1, last.work) if last else (1, Work())
            return Resync(delivery_id=delivery_id, generation=generation, asked_at=now, work=work.marked(now))

        self.tasks.enqueue(self.resyncs, [self.resyncs.upsert(self.resyncs.KEY, afresh)])
