"""Lists the work that was given up, and makes it due again."""

import base64
import heapq
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, NamedTuple, TypedDict

import msgspec
from msgspec.structs import replace

from crcr.core.errors import Malformed
from crcr.core.log import logger
from crcr.core.text import digest, quoted
from crcr.core.times import IsoTime, iso, sortable
from crcr.dispatch.model import Dispatch
from crcr.gate.store import Gates
from crcr.storage.paging import page
from crcr.storage.tables import Key
from crcr.tasks.enqueue import TaskMessage, TaskQueue
from crcr.tasks.store import TaskStore, TaskStores
from crcr.webhooks.missed import MissedWebhook

THREADS = 16
LONGEST_KEY = 250


class _Entry(NamedTuple):
    at: float
    kind: str
    key: Key

    @property
    def place(self) -> str:
        return f"{sortable(self.at)}-{digest(self.kind, *self.key)}"


class GivenUpRow(TypedDict):
    id: str
    handle: str
    kind: str
    delivery_id: str
    repo: str | None
    pr_number: int | None
    given_up_at: IsoTime
    attempts: int
    cause: str


class GivenUpPage(TypedDict):
    work: list[GivenUpRow]
    next: str | None


class Replay:
    def __init__(self, stores: TaskStores, gates: Gates, tasks: TaskQueue) -> None:
        self._stores = {store.kind: store for store in stores}
        self._gates = gates
        self._tasks = tasks

    def given_up(self, cursor: str | None) -> GivenUpPage:
        entries, following = page(cursor, self._newest_first, lambda entry: entry.place)
        with ThreadPoolExecutor(THREADS) as pool:
            return {"work": list(filter(None, pool.map(self._row, entries))), "next": following}

    def __call__(self, handles: Sequence[str], by: str, reason: str | None) -> int:
        """Returns how many were made due. What is not given up is left alone."""
        named = list(map(self._named_by, dict.fromkeys(handles)))
        with ThreadPoolExecutor(THREADS) as pool:
            replayed = sum(pool.map(self._replay, named))
        logger.info("Replayed", records=replayed, by=by, reason=reason)
        return replayed

    def _newest_first(self, cursor: str | None) -> Iterator[_Entry]:
        def of(store: TaskStore[Any]) -> Iterator[_Entry]:
            by = float(cursor.partition("-")[0]) if cursor else None
            return (_Entry(at, store.kind, key) for at, key in store.given_up(by))

        merged = heapq.merge(*map(of, self._stores.values()), reverse=True)
        for _, together in groupby(merged, key=lambda entry: entry.at):
            in_order = sorted(together, key=lambda entry: entry.place, reverse=True)
            yield from (entry for entry in in_order if cursor is None or entry.place < cursor)

    def _row(self, entry: _Entry) -> GivenUpRow | None:
        if (record := self._stores[entry.kind].get_given_up(entry.key)) is None:
            return None
        about = getattr(record, "subject", record)
        return {
            "id": digest(entry.kind, *entry.key)[:8],
            "handle": base64.urlsafe_b64encode(msgspec.json.encode(TaskMessage(entry.kind, entry.key))).decode(),
            "kind": entry.kind,
            "delivery_id": record.delivery_id,
            "repo": getattr(record, "repo", None),
            "pr_number": getattr(about, "pr_number", None) or getattr(about, "number", None),
            "given_up_at": iso(record.work.given_up_at),
            "attempts": record.work.attempts,
            "cause": record.work.last_error,
        }

    def _named_by(self, handle: str) -> TaskMessage:
        try:
            named = msgspec.json.decode(base64.urlsafe_b64decode(handle), type=TaskMessage)
        except (ValueError, msgspec.DecodeError):
            named = None
        if (
            named is None
            or named.kind not in self._stores
            or not all(0 < len(part) <= LONGEST_KEY for part in named.key)
        ):
            raise Malformed(f"{quoted(handle)} is not the handle of anything that was given up")
        return named

    def _replay(self, named: TaskMessage) -> bool:
        store = self._stores[named.kind]
        if (record := store.get_given_up(named.key)) is None:
            return False
        self._tasks.mark(store, named.key, _afresh)
        if isinstance(record, Dispatch) and record.subject.head_sha:
            # It has failed over this dispatch, and has stopped looking.
            self._tasks.mark(self._gates, self._gates.key(record.subject.head_sha))
        return True


def _afresh(record: Any) -> Any:
    if isinstance(record, Dispatch):
        return replace(record, was_replayed=True)
    return replace(record, requests=0) if isinstance(record, MissedWebhook) else record
