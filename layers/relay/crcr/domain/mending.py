"""The walks over all open pull requests that follow a change of level or policy."""

from msgspec.structs import replace

from crcr.domain.times import MINUTE
from crcr.domain.work import LONGEST_RETRY, RETRY_PERIOD, Workable

# The index of open pull requests lags, so the walk is repeated this long after the change.
LATER_LOOKS = (15, 10 * MINUTE)
SHORTEST_RETRY = 5


class Mending(Workable, frozen=True, kw_only=True):
    """There is one. It looks at all of a pull request, so a further change just starts it again from the top."""

    generation: int
    asked_at: float
    began_at: float | None = None  # of this walk
    rewords: bool = False  # the first walk only changes conclusions, which is what frees a pull request
    has_deferred: bool = False
    cursor: str | None = None
    in_hand: dict[int, float] = {}  # pull requests whose checks have been marked, and when
    held_up_since: float | None = None
    mended: int = 0
    failing: int = 0  # pull requests that this walk has left to their own retries
    failed: int = 0  # and that the last one did
    finished_at: float | None = None

    def after_walk(self, now: float) -> tuple["Mending", float | None]:
        """Also says when to walk again."""
        fresh = replace(self, began_at=None, cursor=None, failing=0, failed=self.failing)
        if self.failing and now < self.asked_at + RETRY_PERIOD:
            return fresh, now + min(max((now - self.asked_at) / 2, SHORTEST_RETRY), LONGEST_RETRY)
        looks = (self.asked_at + delay for delay in LATER_LOOKS)
        again_at = next((look for look in looks if look > (self.began_at or now)), None)
        finished = replace(fresh, rewords=True, has_deferred=False, finished_at=self.finished_at or now)
        return finished, now if self.has_deferred else again_at


class Census(Workable, frozen=True, kw_only=True):
    """Lists the open pull requests from GitHub when the gate appears, since each of them then needs one."""

    has_gate: bool
    page: int = 1
    is_recount: bool = False
