"""Which attempts of a run's jobs stand."""

from collections import defaultdict
from collections.abc import Iterable

from crcr.results.model import Job, Source


def latest_attempts(jobs: Iterable[Job]) -> list[Job]:
    """Oldest first. The legs of a matrix can share a name, and then a retry replaces only one of them."""
    latest: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=_age):
        legs = latest[job.run_id, job.name_id]
        if job.run_attempt > 1 and (earlier := [leg for leg in legs if leg.run_attempt < job.run_attempt]):
            legs.remove(min(earlier, key=_retried_first))
        legs.append(job)
    return sorted((job for legs in latest.values() for job in legs), key=_age)


def _age(job: Job) -> tuple[object, ...]:
    return *job.recency, job.leg


def _retried_first(leg: Job) -> tuple[int, bool, bool]:
    """No token says which leg a retry is of, so a reported failure is the last to be taken for it."""
    has_reported = leg.result is not None and leg.result.source is Source.REPORT
    return -leg.run_attempt, has_reported, leg.has_failed
