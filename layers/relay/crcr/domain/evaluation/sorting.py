"""Sorts a repo's jobs into those that count and those that are left out, and times its runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from crcr.domain.evaluation.background import Period
from crcr.domain.evaluation.samples import LeftOut, Sample
from crcr.domain.jobs import Conclusion

_PLAINLY_LEFT_OUT = {Conclusion.SKIPPED: LeftOut.SKIPPED, Conclusion.NEUTRAL: LeftOut.NEUTRAL}
_EXPECTED = {"fail": Conclusion.FAILURE, "cancel": Conclusion.CANCELLED, "timeout": Conclusion.TIMED_OUT}


class RunTimes(Struct, gc=False):
    """Of a run's first attempt."""

    first: Sample
    queue: float | None
    end_to_end: float | None


class Sorted(Struct):
    """Of the jobs for pull requests in the period, each one's latest completed attempt."""

    passed: list[Sample] = []
    failed: list[Sample] = []  # counted, and neither passed nor timed out
    timed_out: list[Sample] = []
    left_out: list[tuple[Sample, LeftOut]] = []
    runs: list[RunTimes] = []
    # Every attempt.
    redone: list[Sample] = []  # those that a later attempt has replaced
    results: list[Sample] = []  # of any kind of event
    last_result_at: float | None = None


def why_left_out(job: Sample, incidents: Sequence[Period]) -> LeftOut | None:
    if job.conclusion is None:
        return None
    if reason := _PLAINLY_LEFT_OUT.get(job.conclusion) or job.excuse:
        return reason
    return LeftOut.INCIDENT if incidents and any(since <= job.time < until for since, until in incidents) else None


def sort_jobs(jobs: Iterable[Sample], start: float, now: float, incidents: Sequence[Period], *, probe: bool) -> Sorted:
    """The period is after `start`, up to and including `now`. What happened later is not known yet."""
    result = Sorted()
    runs: defaultdict[str, list[Sample]] = defaultdict(list)
    last = 0.0
    # This runs for a million jobs, so `Sample.time` is spelt out.
    for job in jobs:
        ended = job.completed_at
        time = job.started_at or ended or 0
        if time > now:
            continue
        if ended is not None and ended <= now:
            last = ended if ended > last else last
            if time > start:
                result.results.append(job)
        if job.pr_number:
            runs[job.run_id].append(job)
    result.last_result_at = last or None
    incidents = [period for period in incidents if period[1] > start]
    for run in runs.values():
        _sort_run(run, result, start, now, incidents, probe)
    return result


def _sort_run(
    run: list[Sample], result: Sorted, start: float, now: float, incidents: list[Period], probe: bool
) -> None:
    done = [job for job in run if job.completed_at is not None and job.completed_at <= now]
    first_attempt = [job for job in run if job.attempt == 1]
    latest = done
    if len(first_attempt) < len(run):
        by_name = {(job.workflow, job.name): job for job in sorted(done, key=lambda job: job.attempt)}
        latest = list(by_name.values())
        result.redone += (job for job in done if by_name[job.workflow, job.name] is not job and job.time > start)
    for job in latest:
        if (job.started_at or job.completed_at or 0) <= start:
            continue
        if reason := why_left_out(job, incidents):
            result.left_out.append((job, reason))
        elif job.conclusion is (_expected_of(job.name) if probe else Conclusion.SUCCESS):
            result.passed.append(job)
        else:
            (result.timed_out if job.conclusion is Conclusion.TIMED_OUT else result.failed).append(job)
    if first_attempt and (times := _times(first_attempt, start, now, incidents)):
        result.runs.append(times)


def _times(jobs: list[Sample], start: float, now: float, incidents: list[Period]) -> RunTimes | None:
    began = min(job.started_at or job.completed_at or 0 for job in jobs)
    if began <= start:
        return None
    # Of jobs that start together, the same one whatever their order.
    earliest = (job for job in jobs if (job.started_at or job.completed_at) == began)
    first = min(earliest, key=lambda job: (job.queue_time is None, job.queue_time, job.workflow, job.name))
    done = [job for job in jobs if job.completed_at is not None and job.completed_at <= now]
    reasons = {why_left_out(job, incidents) for job in done}
    origin = first.received_at or (None if first.queue_time is None else began - first.queue_time)
    is_whole = len(done) == len(jobs) and reasons <= {None, LeftOut.SKIPPED, LeftOut.NEUTRAL}
    ended = max((job.completed_at or 0 for job in done), default=0)
    return RunTimes(
        first,
        queue=first.queue_time if None in reasons else None,
        end_to_end=max(0.0, round(ended - origin, 3)) if is_whole and origin is not None else None,
    )


@lru_cache(maxsize=1_000)
def _expected_of(job_name: str) -> Conclusion:
    """A probe has jobs that are meant to go wrong."""
    match = re.search("(?<![a-z0-9])x(fail|cancel|timeout)", job_name.lower())
    return _EXPECTED[match[1]] if match else Conclusion.SUCCESS
