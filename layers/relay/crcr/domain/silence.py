"""What becomes of a job that reported its start and nothing since."""

from msgspec import Struct

from crcr.domain.jobs import Conclusion, Job, Result, Run, Source
from crcr.domain.times import HOUR, MINUTE

FIRST_QUESTION = 30 * MINUTE
LONGEST_GAP = HOUR
TIMEOUT = 6 * HOUR


class RunStatus(Struct, frozen=True):
    """GitHub's word on one attempt of a run."""

    conclusion: Conclusion | None  # None while it is running
    ended_jobs: dict[str, Conclusion] = {}


def deadline(job: Job, run: Run) -> float:
    return max(job.reported_at, run.alive_at or 0) + TIMEOUT


def next_question(job: Job, run: Run, now: float) -> float:
    """Less often as the job goes on, since most long silences are long jobs."""
    gap = min(max(now - job.reported_at, FIRST_QUESTION), LONGEST_GAP)
    return min(now + gap, deadline(job, run))


def is_overlong(job: Job, now: float) -> bool:
    return now >= job.reported_at + TIMEOUT


def inferred_result(job: Job, run: Run, status: RunStatus | None, now: float) -> Result | None:
    """`status` is None when GitHub would not say."""
    if status is None:
        return Result(Conclusion.TIMED_OUT, Source.SILENCE) if now >= deadline(job, run) else None
    # While the run goes on, another of its jobs may still send this one's report.
    if status.conclusion is None and not is_overlong(job, now):
        return None
    # By name, never by the token's job id: that may be a job that only sent the report.
    conclusion = status.ended_jobs.get(job.name, status.conclusion)
    return None if conclusion is None else Result(conclusion, Source.GITHUB)
