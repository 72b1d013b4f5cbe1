"""Which of one repo's runs count on a commit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from posixpath import basename
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.conclusion import Conclusion
from crcr.core.times import MINUTE
from crcr.pulls.model import PullRequest
from crcr.results.attempts import latest_attempts
from crcr.results.model import Job, Run, Source
from crcr.tasks.model import TaskRecord

# At most, until a cancelled job has reported it.
CANCELLING_TAKES = 15 * MINUTE


class Reason(StrEnum):
    """Why a run does not count."""

    REPLACED = "replaced"
    DUPLICATE = "duplicate"
    RETARGETED = "retargeted"


class Selection(Struct, frozen=True):
    jobs: list[Job]  # those that count, oldest first
    runs: Mapping[str, Run]  # all that were read
    left_out: Mapping[str, Reason]  # by `_key`
    names: Mapping[str, Collection[str]]  # by run id: what `required_workflows` may call its workflow
    unidentified: Sequence[str]  # ids of runs that were matched by name alone, where the gate hangs on it

    def why_left_out(self, job: Job) -> Reason | None:
        return self.left_out.get(_key(job))


class CountedRuns(TaskRecord, frozen=True, kw_only=True):
    """A selection, kept so that a job's check need not read every other job. It is due when a job may change it."""

    head_sha: str
    repo: str
    left_out: dict[str, Reason] = {}
    seen: dict[str, tuple[str, ...]] = {}  # by run id: the states of its jobs that went into it

    @classmethod
    def unknown(cls, job: Job) -> Self:
        return cls(delivery_id=job.delivery_id, head_sha=job.commit_id, repo=job.repo)

    def noting(self, selection: Selection, attempts: Iterable[Job]) -> Self:
        seen = defaultdict(set)
        for job in attempts:
            seen[job.run_id].add(_state_of(job))
        states = {run_id: tuple(sorted(each)) for run_id, each in seen.items()}
        return replace(self, left_out=dict(selection.left_out), seen=states)

    def has_seen(self, job: Job) -> bool:
        return _state_of(job) in self.seen.get(job.run_id, ())

    def why_left_out(self, job: Job) -> Reason | None:
        return self.left_out.get(_key(job))

    def may_leave_out(self, job: Job, rivals: Sequence[Job]) -> bool:
        """Whether the job's check could show a result for a moment that the next selection takes back."""
        if any(rival.run_id != job.run_id for rival in rivals):
            return not all(map(self.has_seen, [job, *rivals]))
        return _is_cancelled(job) and not self.has_seen(job) and bool(self.seen.keys() - {job.run_id})


def select(
    attempts: Sequence[Job],
    runs: Mapping[str, Run],
    open_prs: Collection[int],
    retargeted: Sequence[PullRequest],
    required: Collection[str],
) -> Selection:
    """Of each workflow its newest run, and of each job its latest attempt."""
    latest, by_run = latest_attempts(attempts), defaultdict(list)
    for job in latest:
        by_run[job.run_id].append(job)
    # In any attempt, or cancelling a re-run would undo a failure.
    failed = {job.run_id for job in attempts if job.has_failed and not _is_cancelled(job)}
    every = [_RunFacts(jobs, runs.get(run_id), run_id in failed) for run_id, jobs in by_run.items()]
    for run in every:
        others = (other for other in every if other.workflow_id not in (None, "", run.workflow_id))
        run.shared_names = run.names & {name for other in others for name in other.names}
    outdated = [run for run in every if any(map(run.is_from_before, run.last_moved(retargeted)))]
    current = [run for run in every if run not in outdated]
    duplicates = {run for run in current if run.is_duplicate(current, open_prs)}
    left_out = {_key(job): Reason.RETARGETED for run in outdated for job in run.jobs}
    counted: list[_RunFacts] = []
    unidentified = set()
    for run in sorted(current, key=lambda run: (run not in duplicates, run.recency), reverse=True):
        replacing = {name: [other for other in counted if other.replaces(run, name, required)] for name in run.names}
        for name in filter(replacing.get, run.names):
            is_newer = all(run.recency > other.recency for other in replacing[name])
            left_out[f"{run.id}/{name}"] = Reason.DUPLICATE if is_newer else Reason.REPLACED
        if not all(replacing.values()):
            counted.append(run)
        if run.may_block:
            unidentified |= {each.id for other in counted for each in run.to_identify_against(other)}
    jobs = [job for job in latest if _key(job) not in left_out]
    names = {run.id: run.all_names(every, required) for run in counted}
    return Selection(jobs, runs, left_out, names, sorted(unidentified))


class _RunFacts:
    def __init__(self, jobs: list[Job], run: Run | None, has_failed_a_job: bool) -> None:
        self.jobs = jobs
        self.id = jobs[0].run_id
        self.recency = jobs[0].recency[:-1]
        self.names = {job.workflow for job in jobs}
        self.shared_names: set[str] = set()  # that another workflow file gives too
        self.workflow_id = next((job.workflow_id for job in jobs if job.workflow_id), run.workflow_id if run else "")
        attempt = max(job.run_attempt for job in jobs)
        state = run.state if run and run.state and run.state.attempt >= attempt else None
        ends = [job.result.conclusion for job in jobs if job.result and job.run_attempt == attempt]
        if state:
            ends = [*(ends if state.attempt == attempt else ()), *filter(None, [state.conclusion])]
        self.may_block = any(job.has_failed or job.result is None for job in jobs) or not all(
            end.passes for end in ends
        )
        self.was_cancelled = Conclusion.CANCELLED in ends
        self.has_failed_a_job = has_failed_a_job

    def last_moved(self, retargeted: Sequence[PullRequest]) -> list[PullRequest]:
        """Its own pull request, and those retargeted later. Twins that move together are sent only once."""
        number = self.jobs[0].subject.pr_number
        own_at = next((pull.retargeted_at or 0 for pull in retargeted if pull.number == number), 0)
        return [pull for pull in retargeted if pull.number == number or (pull.retargeted_at or 0) > own_at]

    def is_from_before(self, retargeted: PullRequest) -> bool:
        # Nobody knows when another relay dispatched a run.
        return self.jobs[0].adopted or retargeted.was_retargeted_after(self.jobs[0].subject)

    def is_duplicate(self, runs: Iterable["_RunFacts"], open_prs: Collection[int]) -> bool:
        """Whether it was cancelled for a reason that says nothing of the code."""
        if not self.was_cancelled or self.has_failed_a_job:
            return False
        first = self.jobs[0]
        if first.subject.pr_number not in open_prs or any(job.excuse for job in self.jobs):
            return True
        twins = (run for run in runs if self._is_of_one_workflow(run) and not run.was_cancelled and run._ran_at(first))
        return not all(map(self._outlived_start_of, twins))

    def replaces(self, other: "_RunFacts", name: str, required: Collection[str]) -> bool:
        """The jobs that the other reported under that workflow name."""
        if not (self.workflow_id and other.workflow_id):
            return name in self.names
        if self.workflow_id != other.workflow_id or name in self.names:
            return self.workflow_id == other.workflow_id
        # It was renamed, unless one pipeline is started twice to report under two names.
        own, others = self.jobs[0], other.jobs[0]
        is_started_twice = not own.ci.starts_once_per_dispatch and own.delivery_id == others.delivery_id
        is_still_required = name in required and name not in other.shared_names
        return not is_started_twice and (not is_still_required or self.names.isdisjoint(required))

    def to_identify_against(self, other: "_RunFacts") -> list["_RunFacts"]:
        """The first release stored no workflow's file, but GitHub can still say which it was."""
        if other is self:
            return []
        return [run for run in (self, other) if run.workflow_id is None and run.jobs[0].ci.may_omit_workflow]

    def all_names(self, runs: Iterable["_RunFacts"], required: Collection[str]) -> set[str]:
        """Its file's, and every name that the file has had on this commit and that this run stands for."""
        if not self.workflow_id:
            return self.names
        same = (run for run in runs if run.workflow_id == self.workflow_id)
        earlier = {name for run in same for name in run.names if self.replaces(run, name, required)}
        return {self.workflow_id, basename(self.workflow_id), *earlier}

    def _is_of_one_workflow(self, other: "_RunFacts") -> bool:
        return any(other.replaces(self, name, ()) for name in self.names)

    def _outlived_start_of(self, twin: "_RunFacts") -> bool:
        """A twin cancels as it starts, so what comes much later is a timeout or a person's act."""
        attempt = max(job.run_attempt for job in twin.jobs)
        started_at = min(job.reported_at for job in twin.jobs if job.run_attempt == attempt)
        reported = (job for job in self.jobs if job.result and job.result.source is Source.REPORT)
        cancelled_at = min((job.heard_at for job in reported if _is_cancelled(job)), default=0)
        return cancelled_at > max(started_at, self.jobs[0].dispatched_at) + CANCELLING_TAKES

    def _ran_at(self, start: Job) -> bool:
        """Whether it was still going when that job's run was dispatched."""
        if self.jobs[0].ordered_at == start.ordered_at:
            return True
        return any(job.result is None or job.heard_at > start.dispatched_at for job in self.jobs)


def _key(job: Job) -> str:
    return f"{job.run_id}/{job.workflow}"


def _state_of(job: Job) -> str:
    """As far as a selection depends on it."""
    failure = "" if not job.has_failed else "cancelled" if _is_cancelled(job) else "failed"
    return f"{job.run_attempt} {failure} {job.excuse or ''}"


def _is_cancelled(job: Job) -> bool:
    """A job that ran into its `timeout-minutes` reports that too, but has failed."""
    return job.was_cancelled and not job.hit_timeout
