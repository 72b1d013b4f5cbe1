"""Outstanding work, as a record carries it.

A record is marked due, a worker leases it, and the worker then settles it or puts it off. A lease takes the
mark with it, so a mark made while the worker is busy outlives that worker's pass.
"""

import math

from msgspec import Struct, field
from msgspec.structs import replace

from crcr.core.clock import is_ahead
from crcr.core.times import WEEK
from crcr.tasks.retries import RETRY_PERIOD, longest_backoff

# Longer than the workers' Lambda timeout, so that a lapsed lease means a dead worker.
LEASE_SECONDS = 90

STOPPED = "a worker stopped midway"


class Work(Struct, frozen=True, omit_defaults=True):
    due_at: float | None = None
    leased_until: float | None = field(default=None, name="claimed_until")
    attempted_at: float | None = None
    leased_from: float | None = field(default=None, name="claimed_from")  # when it had been due
    # These five describe the passes since the last one that succeeded.
    attempts: int = 0
    failing_since: float | None = None
    last_error: str | None = None
    in_doubt_since: float | None = None  # the first of them that may have changed GitHub without recording it
    given_up_at: float | None = None
    written_at: int | None = None  # the clock's highest reading at a write, which tells a wait from a step back
    was_abandoned: bool = False  # by the last worker
    turn: tuple[str, float] | None = None  # the line of paced calls that it waits in, and its time there

    @property
    def next_at(self) -> float | None:
        """When a worker should next look at the record."""
        return self.due_at if self.leased_until is None else self.leased_until

    @property
    def indexed_at(self) -> float | None:
        """A lease leaves the index alone, which saves two writes a pass. The sweeper's messages then find it leased."""
        return self.leased_from if self.leased_until is not None and self.leased_from else self.next_at

    @property
    def in_doubt(self) -> bool:
        return self.in_doubt_since is not None

    @property
    def is_unsettled(self) -> bool:
        """Whether GitHub may hold something that the record does not know of."""
        return self.leased_until is not None or self.in_doubt

    @property
    def has_died(self) -> bool:
        """Of work that is due: whether its last worker stopped midway."""
        return self.leased_until is not None or self.was_abandoned

    @property
    def died_on_last_try(self) -> bool:
        """A dead worker cannot give up, so the next must do it."""
        return self.has_died and self._has_failed_too_long(self.attempted_at or 0)

    def failing_for(self, now: float) -> float:
        """In a pass. At most the backoffs of the failures before it, so that a wait for a rate limit does not count."""
        backoffs = sum(map(longest_backoff, range(1, self.attempts)))
        return 0 if self.failing_since is None else min(now - self.failing_since, backoffs)

    def _has_failed_too_long(self, at: float) -> bool:
        return self.failing_since is not None and at - self.failing_since >= RETRY_PERIOD

    def is_due(self, now: float) -> bool:
        return self.next_at is not None and self.next_at <= now

    def is_leased(self, now: float) -> bool:
        return self.leased_until is not None and now < self.leased_until

    def stamped(self, now: float) -> "Work":
        is_open = self.next_at is not None or self.given_up_at is not None
        return replace(self, written_at=max(self.written_at or 0, math.ceil(now)) if is_open else None)

    def set_back(self, now: float, clock_was: float | None = None, *, keep_wait: bool = True) -> "Work":
        """If the clock has gone back since this was written, its times go back as far, so a wait keeps its length.

        `clock_was` is the sweeper's last reading before a step, for work that has none of its own from then.
        """
        if self.next_at is None and self.given_up_at is None:
            return self
        was = max(self.written_at or 0, self.attempted_at or 0)
        if clock_was and not is_ahead(was, now):
            is_from_then = self.written_at is None or not is_ahead(clock_was, self.next_at or 0)
            was = clock_was if is_from_then else was
        if not is_ahead(was, now):
            return self

        def moved(at: float | None) -> float | None:
            return at and min(at, max(now, at - (was - now)))

        work = replace(
            self,
            due_at=moved(self.due_at) if keep_wait else self.due_at and min(self.due_at, now),
            leased_until=moved(self.leased_until),
            leased_from=self.leased_from and min(self.leased_from, now),
            attempted_at=self.attempted_at and min(self.attempted_at, now),
            failing_since=self.failing_since and min(self.failing_since, now),
            in_doubt_since=self.in_doubt_since and min(self.in_doubt_since, now),
            written_at=None,
        )
        # Its day of retries may have passed only on that clock.
        return work.marked(now) if is_ahead(self.given_up_at, now) else work

    def marked(self, at: float | None) -> "Work":
        if at is None or (self.due_at is not None and self.due_at <= at):
            return self
        return replace(self, due_at=at, given_up_at=None)

    def leased(self, now: float) -> "Work":
        work = self.abandoned(now)
        if work.due_at is not None and now > work.due_at + WEEK:
            # The clock has leapt or the relay was off, which is no day of trying.
            work = replace(work, failing_since=None)
        return replace(
            work,
            due_at=None,
            leased_from=work.due_at,
            leased_until=now + LEASE_SECONDS,
            attempted_at=now,
            attempts=work.attempts + 1,
        )

    def abandoned(self, now: float) -> "Work":
        """Takes back the lease of a worker that is known to be dead."""
        if self.leased_until is None:
            return self
        since = now if self.failing_since is None else self.failing_since
        work = replace(self.doubted(), last_error=STOPPED, was_abandoned=True)
        return replace(work, due_at=now, leased_until=None, failing_since=since)

    def doubted(self) -> "Work":
        return replace(self, in_doubt_since=self.in_doubt_since or self.attempted_at)

    def uncounted(self) -> "Work":
        """For a pass that only found that it must wait, which must not lengthen the next backoff."""
        return replace(self, attempts=self.attempts - 1)

    def settled(self, again_at: float | None) -> "Work":
        return Work(due_at=self.due_at, attempted_at=self.attempted_at).marked(again_at)

    def put_off(self, error: str, *, now: float, jitter: float, not_before: float | None) -> "Work":
        """After a failed pass. `jitter` is between 0 and 1."""
        since = now if self.failing_since is None else self.failing_since
        work = replace(self, leased_until=None, failing_since=since, last_error=error, was_abandoned=False)
        if work._has_failed_too_long(now):
            return work.given_up(error, now)
        if not_before is not None:
            return work.marked(max(now, not_before) + jitter)
        return work.marked(now + longest_backoff(self.attempts) * (1 + jitter) / 2)

    def given_up(self, error: str, now: float) -> "Work":
        """A later mark starts afresh, with a full period of retries."""
        given_up_at = now if self.due_at is None else None
        work = replace(self, last_error=error, was_abandoned=False)
        return replace(work, leased_until=None, failing_since=None, given_up_at=given_up_at)


class TaskRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A record that can have work outstanding."""

    delivery_id: str  # the webhook behind the work, for the logs
    work: Work = Work()
