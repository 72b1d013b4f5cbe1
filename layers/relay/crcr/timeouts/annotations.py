"""Whether an Actions job that failed or was cancelled had run out of time. Only its annotations say so."""

import re
from collections.abc import Iterable

from crcr.core.times import HOUR, MINUTE
from crcr.providers.model import ListedJob
from crcr.results.model import Job
from crcr.tasks.model import TaskRecord, Work

# A job reports from its last step, so it is over soon after.
FIRST_LOOK = MINUTE
LONGEST_PAUSE = 15 * MINUTE
PATIENCE = 6 * HOUR
# Of the jobs that go by one reported name.
MOST_READ = 10

# The first is the job's `timeout-minutes`, or GitHub's own limit, and the second a step's. Each has had two forms.
_RAN_OUT_OF_TIME = re.compile(
    "The job (running on runner .+ )?has exceeded the maximum execution time|The action ('.*' )?has timed out"
)


class TimeoutLookup(TaskRecord, frozen=True, kw_only=True):
    """It is due when GitHub should be asked why its job ended."""

    repo: str
    job_key: tuple[str, str]


def id_on_github(job: Job) -> str | None:
    """Of the job that sent the report. The first release kept only what the report itself said."""
    number = job.provider_job_id or job.check_run_id or ""
    return number if job.ci.has_annotations and re.fullmatch("[0-9]{1,20}", number) else None


def needs_lookup(job: Job) -> bool:
    """Only jobs for pull requests count in the metrics."""
    is_open = job.may_hide_timeout and job.hit_timeout is None
    return is_open and job.can_have_check and id_on_github(job) is not None


def lookup_for(job: Job, key: tuple[str, str], now: float) -> TimeoutLookup:
    return TimeoutLookup(delivery_id=job.delivery_id, repo=job.repo, job_key=key, work=Work().marked(now + FIRST_LOOK))


def is_about(job: Job, sender: ListedJob) -> bool:
    """Whether the job that sent the report is the one that went wrong. One job may report for others."""
    has_same_end = job.result is not None and sender.conclusion is job.result.conclusion
    return not has_passed(sender) and (has_same_end or sender.is_named_like(job.name))


def has_passed(job: ListedJob) -> bool:
    return job.conclusion is not None and job.conclusion.passes


def says_timeout(annotations: Iterable[str]) -> bool:
    return any(map(_RAN_OUT_OF_TIME.match, annotations))


def next_look(job: Job, now: float) -> float | None:
    """For a job that is not over on GitHub."""
    waited = now - job.heard_at
    return None if waited >= PATIENCE else now + min(max(waited, FIRST_LOOK), LONGEST_PAUSE)
