"""The counts behind the limits on callbacks, and of those that were invalid."""

from dataclasses import dataclass

from crcr.config.promotion_criteria import MOST_WEEKS
from crcr.core import limits
from crcr.core.repo_names import RepoKey, repo_key
from crcr.core.times import HOUR, MINUTE, WEEK
from crcr.results.model import Job
from crcr.storage.counters import LimitCounters
from crcr.storage.session import Storage
from crcr.storage.tables import Key, TableName

# Past the longest window that the evaluator can be given.
KEPT_FOR = (MOST_WEEKS + 1) * WEEK


class CallbackCounters:
    def __init__(self, counters: LimitCounters) -> None:
        self._counters = counters
        self._refused_in: dict[RepoKey, int] = {}

    def is_first_refusal(self, repo: str, now: float) -> bool:
        """Of this process, in this minute."""
        last, self._refused_in[repo_key(repo)] = self._refused_in.get(repo_key(repo)), int(now // MINUTE)
        return last != now // MINUTE

    def count_callback(self, repo: str, now: float) -> int:
        """How many the repo has sent in this minute of the clock."""
        key = Key(f"rate#{repo_key(repo)}#{int(now // MINUTE)}", "count")
        return self._counters.add(key, 1, limit=limits.CALLBACKS_PER_MINUTE, expires_at=now + HOUR)

    def count_jobs(self, job: Job, amount: int, *, is_rerun: bool) -> int:
        """How many the job's dispatch has, or the run if there was none."""
        limit = limits.RERUNS_PER_DISPATCH if is_rerun else limits.JOBS_PER_DISPATCH
        expires_at = job.subject.received_at + limits.DISPATCH_RETENTION
        return self._counters.add(_jobs_key(job, is_rerun), amount, limit=limit, expires_at=expires_at)

    def has_room_for(self, job: Job) -> bool:
        """False in doubt."""
        return job.run_attempt == 1 and self._counters.is_far_from(_jobs_key(job, False), limits.JOBS_PER_DISPATCH)


def _jobs_key(job: Job, is_rerun: bool) -> Key:
    cause = job.commit_id if job.subject.is_self_report else job.delivery_id
    return Key(f"jobs#{repo_key(job.repo)}#{cause}", "reruns" if is_rerun else "count")


@dataclass(frozen=True)
class InvalidCallbacks:
    """How many each repo has sent, by the hour."""

    storage: Storage

    def count(self, repo: str) -> None:
        hour_end = (int(self.storage.clock()) // HOUR + 1) * HOUR
        self.storage.table(TableName.JOBS).add(Key(self._partition(repo), str(hour_end)), 1, hour_end + KEPT_FOR)

    def by_hour(self, repo: str, since: float) -> dict[int, int]:
        """By the end of each hour."""
        items = self.storage.table(TableName.JOBS).query(self._partition(repo), above=str(int(since)), page_size=400)
        return {int(item.key.sort): item.total for item in items}

    def _partition(self, repo: str) -> str:
        return f"invalid#{repo_key(self.storage.names().filed(repo))}"
