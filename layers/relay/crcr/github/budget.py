"""An installation's calls to GitHub for the hour, and which work may still make them."""

import math
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.clock import is_ahead
from crcr.core.errors import QuotaShort, RateLimited
from crcr.core.repo_names import RepoKey
from crcr.core.times import HOUR, MINUTE, for_people
from crcr.github.creations import Creations
from crcr.tasks.retries import LONGEST_RETRY

# Far from the reserve it is enough to store every so many readings, which keeps the record from being a busy one.
COARSE_STEP = 50
FINE_WITHIN = 150
# So that a long downgrade of a very large upstream cannot stop all other work.
MOST_FOR_FREED = 0.5


class Priority(IntEnum):
    """From the first to give way to the last."""

    START = 0  # the pending check of a job that has begun
    RESULT = 1  # jobs' checks, comments, new words on a gate, the evaluator
    FREE = 2  # freeing pull requests after a change of level
    GATE = 3  # a gate that passes, and the calls that it waits for
    NEW_GATE = 4  # also a pending gate that fails, a waiver, and the first load of a file
    BLOCK = 5  # a gate that is green and must not be
    MAINTAINER = 6


# What each leaves for those above it: a share of the limit, and no fewer than so many calls.
_LEAVES = {
    Priority.START: (0.1, 20),
    Priority.RESULT: (0.1, 20),
    Priority.FREE: (0.1, 20),
    Priority.GATE: (0.02, 15),
    Priority.NEW_GATE: (0.01, 10),
    Priority.BLOCK: (0.004, 5),
    Priority.MAINTAINER: (0, 0),
}


class Quota(Struct, frozen=True, omit_defaults=True):
    """What GitHub's headers said."""

    left: int
    limit: int
    returns_at: float
    seen_at: float
    downgrade_leaves: int | None = None  # a maintainer's downgrade has opened the reserve down to this

    def holds(self, now: float) -> bool:
        return now < self.returns_at and not is_ahead(self.seen_at, now)

    def is_of_the_same_hour(self, other: "Quota") -> bool:
        return self.limit == other.limit and abs(self.returns_at - other.returns_at) < MINUTE


class Budget(Struct, frozen=True):
    """One for each installation, which every function obeys."""

    installation: str
    # GitHub has refused a call, and takes none from `since` to `urgent_from`.
    since: float
    until: float  # only the first release reads this and `short_until`
    urgent_from: float = 0
    short_until: float = 0
    quota: Quota | None = None
    freed: dict[RepoKey, int] = {}  # by repo: the gates that are green while it is downgraded
    retrying: tuple[
        RepoKey, ...
    ] = ()  # of those repos, the ones that are back, and whose gates have failed to be written
    creations: Creations = Creations()

    @classmethod
    def unused(cls, installation: str) -> "Budget":
        return cls(installation, 0, 0)

    def paused_until(self, now: float) -> float | None:
        return self.urgent_from if now < self.urgent_from and not is_ahead(self.since, now) else None

    def quota_at(self, now: float) -> Quota | None:
        """Once its hour is over it is whole again. None if GitHub has never named a limit."""
        if self.quota is None or self.quota.holds(now):
            return self.quota
        return Quota(self.quota.limit, self.quota.limit, now + HOUR, now) if self.quota.limit else None

    @property
    def kept_for_freed(self) -> int:
        """The calls that will turn the freed gates red again. A downgrade of all repos counts a gate under each."""
        return min(max(self.freed.values(), default=0), int(self.quota.limit * MOST_FOR_FREED)) if self.quota else 0

    def spare(self, priority: Priority, now: float) -> float:
        """How many more calls that priority may make in this hour."""
        if (quota := self.quota_at(now)) is None:
            return math.inf
        leaves = _leaves(priority, quota.limit)
        if priority is Priority.FREE and quota.downgrade_leaves is not None:
            leaves = quota.downgrade_leaves
        if priority is Priority.START:
            leaves = max(leaves, int(quota.limit * min((quota.returns_at - now) / HOUR, 0.5)))
        return quota.left - leaves - (self.kept_for_freed if priority < Priority.BLOCK else 0)

    def refusal(self, priority: Priority, now: float, *, calls: int = 1, creation_limit: int = 0) -> RateLimited | None:
        """Why so many calls must wait. `creation_limit` is the policy's, for a call that makes a check or comment."""
        if until := self.paused_until(now):
            return RateLimited(f"GitHub's rate limit holds until {for_people(until)}", retry_at=until)
        if (quota := self.quota_at(now)) and self.spare(priority, now) < calls:
            cause = f"the rest of GitHub's rate limit is kept for more urgent work until {for_people(quota.returns_at)}"
            return QuotaShort(cause, retry_at=quota.returns_at)
        if priority <= Priority.FREE and (until := self.creations.full_until(creation_limit, now)):
            return QuotaShort(f"the rest of the hour's {creation_limit} new checks is kept for gates", retry_at=until)
        return None

    def cost_of_pull(self, writes: int, priority: Priority) -> int:
        """Freeing one also keeps a call back for its gate. One that no hour could hold is done in parts."""
        cost = writes + (priority is Priority.FREE)
        return min(cost, max(1, self.quota.limit // 4)) if self.quota else cost

    def waiting(self, writes: Sequence[int], now: float) -> tuple[int, float | None]:
        """Of pull requests that take so many writes each to free: how many this hour cannot, and which hour will."""
        if (quota := self.quota_at(now)) is None:
            return 0, None
        left = _beyond([self.cost_of_pull(each, Priority.FREE) for each in writes], self.spare(Priority.FREE, now))
        waiting, until = len(left), quota.returns_at
        while left:
            freed = min(self.kept_for_freed + len(writes) - len(left), int(quota.limit * MOST_FOR_FREED))
            later = _beyond(left, quota.limit - _leaves(Priority.FREE, quota.limit) - freed)
            if not later or later == left:
                return waiting, until
            left, until = later, until + HOUR
        return 0, None

    def after_reading(self, seen: Quota, now: float, *, exactly: bool) -> "Budget":
        """Itself, if the reading is not worth a write."""
        if not seen.holds(now):
            return self
        known = self.quota
        if known is None or not known.holds(now) or not known.is_of_the_same_hour(seen):
            return replace(self, quota=seen)
        # Answers come out of order, so within an hour the count only falls.
        step = 1 if exactly or self.spare(Priority.RESULT, now) <= FINE_WITHIN else COARSE_STEP
        return replace(self, quota=replace(known, left=seen.left)) if seen.left <= known.left - step else self

    def after_refusal(self, until: float | None, now: float) -> "Budget":
        if held_until := self.paused_until(now):
            since, end = self.since, max(held_until, until or 0)
        elif until is not None:
            since, end = now, max(until, now + 1)
        else:
            # With no time given, GitHub asks for a minute, and for longer each time that the limit recurs.
            wait = 2 * (self.urgent_from - self.since) if 0 <= now - self.urgent_from < 2 * MINUTE else 0
            since, end = now, now + min(max(wait, MINUTE), LONGEST_RETRY)
        return replace(self, since=since, until=end, urgent_from=end)

    def with_reserve_opened(self, now: float) -> "Budget":
        """A maintainer's downgrade may spend half of what is left, however little that is."""
        if self.quota is None or not self.quota.holds(now):
            return self
        half = (self.quota.left - self.kept_for_freed) // 2
        leaves = min(max(half, _leaves(Priority.BLOCK, self.quota.limit)), _leaves(Priority.FREE, self.quota.limit))
        return replace(self, quota=replace(self.quota, downgrade_leaves=leaves))

    def with_gate(self, was_freed_of: Collection[RepoKey], is_freed_of: Collection[RepoKey]) -> "Budget":
        counts = {
            repo: self.freed.get(repo, 0) + (repo in is_freed_of) - (repo in was_freed_of)
            for repo in (*self.freed, *is_freed_of)
        }
        return replace(self, freed={repo: count for repo, count in counts.items() if count > 0})

    def after_walk(self, restored: Collection[RepoKey], *, has_gates_left: bool) -> "Budget":
        """No quota need be kept for the repos that are back, once all their gates are red again."""
        if has_gates_left:
            return replace(self, retrying=tuple(restored))
        freed = {repo: count for repo, count in self.freed.items() if repo not in restored}
        return replace(self, freed=freed, retrying=())


def _beyond(costs: Sequence[int], spare: float) -> list[int]:
    """Those that do not fit, when each is taken in its turn if it does."""
    left = []
    for cost in costs:
        if cost <= spare:
            spare -= cost
        else:
            left.append(cost)
    return left


def _leaves(priority: Priority, limit: int) -> int:
    share, least = _LEAVES[priority]
    return max(round(limit * share), least)


class CreationLimit(Protocol):
    """How many new checks and comments the policy allows in an hour. 0 is no limit."""

    def __call__(self) -> int: ...
