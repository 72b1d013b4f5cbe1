"""Carries a change of level or policy to the history, and to the open pull requests."""

from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.config.model import Configuration
from crcr.config.store import Censuses, Configurations, Mendings
from crcr.history.model import Change, Journaled
from crcr.history.store import History
from crcr.levels.overrides import Override
from crcr.levels.store import Overrides
from crcr.resync.model import Census, Mending
from crcr.storage.records import WorkRecords
from crcr.tasks.enqueue import Nudges
from crcr.tasks.model import Work
from crcr.tasks.worker import Done

# A first allowlist can bring 2,000 changes, which are noted as they go in case the time runs out.
BATCH = 200

J = TypeVar("J", bound=Journaled)


@dataclass(frozen=True)
class Journal:
    history: History

    def record(self, store: WorkRecords[J], record: J) -> None:
        for start in range(0, len(record.unrecorded), BATCH):
            batch = record.unrecorded[start : start + BATCH]
            for change in batch:
                # It is there already after a failed pass, and may have been discarded since.
                if not self.history.create(change):
                    self.history.save(change)
            store.update(store.key_of(record), partial(_without, recorded=set(batch)))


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


@dataclass(frozen=True)
class AnnounceOverride:
    store: Overrides
    configurations: Configurations
    ask_for_mending: AskForMending
    journal: Journal
    clock: Clock

    def __call__(self, override: Override) -> Done[Override]:
        formal = self.configurations.current().allowlist.level_of(override.repo)
        now = self.clock()
        if override.expiry and override.holds(now):
            # First, since nothing tells of either afterwards.
            self.journal.history.discard(self.journal.history.key_of(override.expiry.change))
            self.ask_for_mending(override.delivery_id)
        stored = self.store.update(self.store.key_of(override), lambda each: each.as_of(now).after_expiry(now, formal))
        if stored is None:
            return Done()
        if stored.unrecorded:
            self.ask_for_mending(stored.delivery_id)
            self.journal.record(self.store, stored)
        return Done(again_at=stored.next_look(now))


@dataclass(frozen=True)
class Announce(Generic[J]):
    """For a change that only the history needs to hear of."""

    store: WorkRecords[J]
    journal: Journal

    def __call__(self, record: J) -> Done[J]:
        self.journal.record(self.store, record)
        return Done()


@dataclass(frozen=True)
class AnnounceConfiguration:
    store: Configurations
    censuses: Censuses
    ask_for_mending: AskForMending
    journal: Journal
    nudges: Nudges
    clock: Clock

    def __call__(self, configuration: Configuration) -> Done[Configuration]:
        if configuration.allowlist is not None and configuration.policy is not None:
            self.ask_for_mending(configuration.delivery_id)
            self._take_census_if(self.store.current().has_gate)
        self.journal.record(self.store, configuration)
        return Done()

    def _take_census_if(self, has_gate: bool) -> None:
        def change(last: Census | None) -> Census:
            if last and last.has_gate == has_gate and last.work.given_up_at is None:
                return last
            work = (last.work if last else Work()).marked(self.clock() if has_gate else None)
            return Census(delivery_id="census", has_gate=has_gate, work=work)

        self.nudges.send(self.censuses, [self.censuses.upsert(self.censuses.KEY, change)])


def _without(record: J, recorded: set[Change]) -> J:
    return replace(record, unrecorded=tuple(change for change in record.unrecorded if change not in recorded))
