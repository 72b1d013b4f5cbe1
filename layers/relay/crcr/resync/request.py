"""Starts a resync of the open pull requests."""

from dataclasses import dataclass

from crcr.core.clock import Clock
from crcr.resync.model import Mending
from crcr.resync.store import Mendings
from crcr.tasks.enqueue import Nudges
from crcr.tasks.model import Work


@dataclass(frozen=True)
class AskForMending:
    mendings: Mendings
    nudges: Nudges
    clock: Clock

    def __call__(self, delivery_id: str) -> None:
        now = self.clock()

        def afresh(last: Mending | None) -> Mending:
            generation, work = (last.generation + 1, last.work) if last else (1, Work())
            return Mending(delivery_id=delivery_id, generation=generation, asked_at=now, work=work.marked(now))

        self.nudges.send(self.mendings, [self.mendings.upsert(self.mendings.KEY, afresh)])
