"""One pass over one due record: lease it, run its task, then settle it or put it off."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic

from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.core.errors import GitHubError, HudError, NotYet, RateLimited, RelayError
from crcr.core.log import log_context, logger
from crcr.core.metrics import Measure, Meter
from crcr.core.text import clip
from crcr.storage.session import Storage
from crcr.storage.tables import Address, Key
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.model import STOPPED, Work
from crcr.tasks.store import TaskStore, W


@dataclass(frozen=True)
class Done(Generic[W]):
    change: Callable[[W], W] | None = None  # applied to the record as it is by then
    again_at: float | None = None


class GiveUp(RelayError):
    """Trying again cannot help."""


class _KeepsDying(GiveUp):
    def __init__(self) -> None:
        super().__init__(f"{STOPPED}, after a day of failures: it may be running out of time or memory")


class Task(Generic[W]):
    """The handler of one kind of work. Its `store` names the kind, and says what its record and its queue are."""

    store: TaskStore[W]

    def read_with(self, key: Key) -> Iterable[Address]:
        """What to read in the same request as the record, and so just before it is leased."""
        return ()

    def __call__(self, record: W, /) -> Done[W]:
        raise NotImplementedError


class Worker:
    def __init__(self, storage: Storage, tasks: TaskQueue, measure: Meter, clock: Clock) -> None:
        self._storage = storage
        self._tasks = tasks
        self._measure = measure
        self._clock = clock

    def run(self, task: Task[W], key: Key, clock_was: float | None = None) -> None:
        with self._storage.session():
            self._storage.prefetch(lambda: [task.store.address(key), *task.read_with(key)])
            self._pass(task, key, clock_was)

    def _pass(self, task: Task[W], key: Key, clock_was: float | None) -> None:
        if (lease := self._lease(task.store, key, clock_was)) is None:
            return
        record, before = lease
        with log_context(delivery_id=record.delivery_id, kind=task.store.kind):
            if before.died_on_last_try:
                self._fail(task.store, record, _KeepsDying())
                return
            if before.has_died:
                self._measure_failing(task.store, record)
            try:
                done = task(record)
            except RelayError as error:
                self._fail(task.store, record, error)
            except Exception as error:
                # A bug is retried like any failure, and then raised so that the invocation shows it.
                self._measure(Measure.INTERNAL_ERRORS, 1)
                self._fail(task.store, record, error)
                raise
            else:
                self._release(task.store, record, lambda work: work.settled(done.again_at), done.change)

    def _lease(self, store: TaskStore[W], key: Key, clock_was: float | None) -> tuple[W, Work] | None:
        """The record, and its work as it was found."""
        now = self._clock()
        found, was_set_back = Work(), False

        def lease(record: W) -> W:
            nonlocal found, was_set_back, now
            # After the read, or a slow one would make another's write look like a step of the clock.
            now = self._clock()
            found = record.work.set_back(now, clock_was, keep_wait=not store.has_deadlines)
            was_set_back = found != record.work
            return replace(record, work=found.leased(now) if found.is_due(now) else found)

        if (read := store.get(key)) is None or lease(read) == read:
            return None
        record = store.update(key, lease)
        if record and was_set_back:
            self._tasks.enqueue(store, [record])
        return (record, found) if record and found.is_due(now) else None

    def _fail(self, store: TaskStore[W], record: W, error: Exception) -> None:
        now = self._clock()
        cause = clip(str(error), 500) if isinstance(error, RelayError) else f"internal error: {type(error).__name__}"
        not_before = error.retry_at if isinstance(error, GitHubError | HudError | NotYet) else None
        in_doubt, only_waited = leaves_doubt(error), is_a_wait(error)
        if not only_waited and not (store.calls_a_backend and isinstance(error, GitHubError | GiveUp)):
            self._measure_failing(store, record)

        def failed(work: Work) -> Work:
            if isinstance(error, GiveUp):
                return (work.uncounted() if isinstance(error, _KeepsDying) else work).given_up(cause, now)
            work = work.doubted() if in_doubt else work.uncounted() if only_waited else work
            work = replace(work, turn=error.turn) if isinstance(error, NotYet) and error.turn else work
            return work.put_off(cause, now=now, jitter=random.random(), not_before=not_before)

        work = self._release(store, record, failed, None)
        if work.given_up_at is not None:
            self._measure(Measure.GIVEN_UP, 1)
            logger.error("Gave up", key=store.key_of(record), attempts=work.attempts, error=cause)
        elif isinstance(error, NotYet):
            logger.debug("Waiting", key=store.key_of(record), reason=cause)
        else:
            self._measure(Measure.RETRIES, 1)
            logger.warning("Will try again", key=store.key_of(record), attempts=work.attempts, error=cause)

    def _measure_failing(self, store: TaskStore[W], record: W) -> None:
        if store.bears_on_checks:
            self._measure(Measure.FAILING_SECONDS, record.work.failing_for(self._clock()))

    def _release(
        self,
        store: TaskStore[W],
        leased: W,
        outcome: Callable[[Work], Work],
        change: Callable[[W], W] | None,
    ) -> Work:
        def release(record: W) -> W:
            if record.work.leased_until == leased.work.leased_until:
                work = outcome(record.work)
            else:
                # The lease lapsed and another worker took over; a further pass sorts out what the two did.
                work = record.work.doubted().marked(self._clock())
            return replace(change(record) if change else record, work=work)

        record = store.update(store.key_of(leased), release) or leased
        self._tasks.enqueue(store, [record])
        return record.work


def leaves_doubt(error: Exception) -> bool:
    """Whether GitHub may have been changed without the record knowing."""
    return error.in_doubt if isinstance(error, GitHubError) else not isinstance(error, NotYet)


def is_a_wait(error: Exception) -> bool:
    return isinstance(error, NotYet | RateLimited)
