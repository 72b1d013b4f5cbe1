"""The walks over all open pull requests that follow a change of level or policy."""

from msgspec import field
from msgspec.structs import replace

from crcr.core.repo_names import RepoKey
from crcr.core.times import HOUR, MINUTE
from crcr.tasks.model import TaskRecord
from crcr.tasks.retries import LONGEST_RETRY, RETRY_PERIOD

# The index of open pull requests lags, so the walk is repeated this long after the change.
LATER_LOOKS = (15, 10 * MINUTE)
SHORTEST_RETRY = 5
LONGEST_WAIT = HOUR + 5 * MINUTE


class Resync(TaskRecord, frozen=True, kw_only=True):
    """There is one. It looks at all of a pull request, so a further change just starts it again from the top."""

    generation: int
    asked_at: float
    began_at: float | None = None  # of this walk
    rewords: bool = False  # the first walk only changes conclusions, which is what frees a pull request
    has_deferred: bool = False
    # Before that, one walk leaves out the jobs' results, so that all the gates come first.
    writes_results: bool = False
    has_results_left: bool = False
    restored: tuple[RepoKey, ...] = ()  # repos whose freed gates this walk turns red again
    has_gates_left: bool = False  # it has let go of one that is still green
    cursor: str | None = None
    in_hand: dict[int, float] = {}  # pull requests whose checks have been marked, and when
    held_up_since: float | None = None
    updated: int = field(default=0, name="mended")
    gates_first: int = 0  # pull requests whose gate has been written ahead of their results
    failing: int = 0  # pull requests that this walk has left to their own retries
    failed: int = 0  # and that the last one did
    waiting: int = 0  # pull requests that this walk has no quota for
    resume_at: float | None = None
    waited: int = 0  # and the same of the last one
    waiting_until: float | None = None
    finished_at: float | None = None

    def is_waiting(self, now: float) -> bool:
        """The count is whole only at the end of a walk."""
        return self.waited > 0 and 0 < (self.waiting_until or 0) - now <= LONGEST_WAIT

    def retries(self, now: float) -> bool:
        return now < self.asked_at + RETRY_PERIOD

    def put_off(self, until: float, *, is_counted: bool) -> "Resync":
        return replace(self, waiting=self.waiting + is_counted, resume_at=min(self.resume_at or until, until))

    def after_walk(self, now: float) -> tuple["Resync", float | None]:
        """Also says when to walk again."""
        fresh = replace(self, began_at=None, cursor=None, failing=0, failed=self.failing)
        fresh = replace(fresh, restored=(), has_gates_left=False)
        # A time further off than any limit lasts is from before the clock went back.
        resume_at = self.resume_at and (self.resume_at if self.resume_at <= now + LONGEST_WAIT else now)
        fresh = replace(fresh, waiting=0, resume_at=None, waited=self.waiting, waiting_until=resume_at)
        if self.has_results_left:
            return replace(fresh, writes_results=True, has_results_left=False), now
        if self.failing and self.retries(now):
            return fresh, now + min(max((now - self.asked_at) / 2, SHORTEST_RETRY), LONGEST_RETRY)
        looks = (self.asked_at + delay for delay in LATER_LOOKS)
        look_at = next((look for look in looks if look > (self.began_at or now)), None)
        again_at = min(filter(None, (look_at, resume_at)), default=None)
        if self.waiting:
            return replace(fresh, writes_results=False, rewords=False), again_at
        finished = replace(fresh, rewords=True, has_deferred=False, finished_at=self.finished_at or now)
        return finished, now if self.has_deferred else again_at


class Backfill(TaskRecord, frozen=True, kw_only=True):
    """Lists the open pull requests from GitHub when the gate appears, since each of them then needs one."""

    has_gate: bool
    page: int = 1
    is_recount: bool = False
