"""What becomes of a job that reported its start and nothing since."""

from msgspec.structs import replace

from crcr.core.clock import is_ahead
from crcr.core.conclusion import Conclusion
from crcr.core.times import MINUTE
from crcr.results.model import LONGEST_GAP, Job, Result, Run, Source
from crcr.timeouts.run_status import RunStatus

FIRST_QUESTION = 30 * MINUTE
# A question this long after a job's deadline means that the relay itself was down.
LATE = 5 * MINUTE
LATE_PATIENCE = 10 * MINUTE


def first_question(job: Job, timeout: float) -> float:
    return job.reported_at + min(FIRST_QUESTION, timeout / 2)


def deadline(job: Job, run: Run, timeout: float) -> float:
    return max(job.reported_at, run.alive_at or 0) + timeout


def next_question(job: Job, run: Run, timeout: float, now: float) -> float:
    """Less often as the job goes on, since most long silences are long jobs."""
    gap = min(max(now - job.reported_at, FIRST_QUESTION), LONGEST_GAP)
    return min(now + gap, deadline(job, run, timeout))


def is_overlong(job: Job, timeout: float, now: float) -> bool:
    """Whether it is worth a further call to ask about the job itself, though its run goes on."""
    return now >= job.reported_at + timeout / 3


def deserves_retry(job: Job, run: Run, timeout: float, now: float) -> bool:
    """After an outage its report may have been refused, and one failed question must not decide."""
    return deadline(job, run, timeout) + LATE < now < (run.work.failing_since or now) + LATE_PATIENCE


def has_timed_out(job: Job) -> bool:
    """By the relay's clock alone."""
    return job.result is not None and job.result.source is Source.SILENCE


def as_of(job: Job, now: float) -> Job:
    is_too_soon = has_timed_out(job) and is_ahead(job.completed_at, now)
    return replace(job, result=None, completed_at=None) if is_too_soon else job


def inferred_result(job: Job, run: Run, status: RunStatus | None, timeout: float, now: float) -> Result | None:
    """`status` is None when GitHub would not say."""
    if status is None:
        return Result(Conclusion.TIMED_OUT, Source.SILENCE) if now >= deadline(job, run, timeout) else None
    # While the run goes on, another of its jobs may still send this one's report.
    if status.conclusion is None and not is_overlong(job, timeout, now):
        return None
    conclusion = status.conclusion_of(job)
    return None if conclusion is None else Result(conclusion, Source.GITHUB)
