"""Copies the changes that a record carries to the history."""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from crcr.history.model import Change, Journaled
from crcr.history.store import History
from crcr.tasks.store import TaskStore
from crcr.tasks.worker import Done, Task

# A first allowlist can bring 2,000 changes, which are noted as they go in case the time runs out.
BATCH = 200

J = TypeVar("J", bound=Journaled)


@dataclass(frozen=True)
class Journal:
    history: History

    def record(self, store: TaskStore[J], record: J) -> None:
        for start in range(0, len(record.unrecorded), BATCH):
            batch = record.unrecorded[start : start + BATCH]
            for change in batch:
                # It is there already after a failed pass, and may have been discarded since.
                if not self.history.create(change):
                    self.history.save(change)
            store.update(store.key_of(record), partial(_without, recorded=set(batch)))


def _without(record: J, recorded: set[Change]) -> J:
    return replace(record, unrecorded=tuple(change for change in record.unrecorded if change not in recorded))


@dataclass(frozen=True)
class CopyToHistory(Task[J]):
    """For a change that only the history needs to hear of."""

    store: TaskStore[J]
    journal: Journal

    def __call__(self, record: J) -> Done[J]:
        self.journal.record(self.store, record)
        return Done()
