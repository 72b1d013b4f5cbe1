"""Keeps a job's check equal to what is stored."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from crcr.checks import priority as priorities
from crcr.checks import rules as job_checks
from crcr.checks.read_checks import ReadChecks
from crcr.checks.rules import CheckContext
from crcr.checks.writer import CheckRuns, noted
from crcr.core.clock import Clock
from crcr.core.errors import NotYet, QuotaShort
from crcr.core.metrics import Measure, Meter
from crcr.core.times import MINUTE
from crcr.github.budget import Priority
from crcr.github.check_runs import Write
from crcr.levels.effective_level import Levels
from crcr.pulls.store import PullRequests
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs
from crcr.runs.selection import CountedRuns
from crcr.runs.store import CountedRunLists
from crcr.storage.tables import Address
from crcr.tasks.enqueue import TaskQueue

# How long the notice of a start waits for room in the minute's writes.
START_PATIENCE = 5 * MINUTE

ContextOf = Callable[[Job, list[Job]], CheckContext]


@dataclass(frozen=True)
class CheckReporter(Reporter):
    jobs: Jobs
    pulls: PullRequests
    counted_runs: CountedRunLists
    read_checks: ReadChecks
    check_runs: CheckRuns
    tasks: TaskQueue
    measure: Meter
    clock: Clock

    def should_report(self, job: Job, levels: Levels) -> bool:
        if levels.may_have_checks(job.repo):
            # Another relay's check for it must be found first, or there would be two.
            return job.can_have_check and (job.has_looked_for_check or not job.adopted)
        return job.can_have_check and job.may_have_written_check

    def to_read(self, job: Job, levels: Levels) -> Iterator[Address]:
        yield self.pulls.address(self.pulls.key(job.subject.pr_number or 0))
        yield self.counted_runs.address(self.counted_runs.key(job.commit_id, job.repo))
        yield from self.check_runs.to_read(Write.UPDATE if job.check else Write.CREATE)

    def report(self, job: Job, levels: Levels) -> Job:
        head_sha, has_checks = job.commit_id, levels.may_have_checks(job.repo)
        shown = self.check_runs.recover(job, job_checks.identity_of(job, head_sha, levels.rules.names), Priority.FREE)
        rivals = self.jobs.rivals_of(job) if shown.check or has_checks else []
        runs = self.read_checks.runs_of(job, levels)
        pulls = self.read_checks.pulls_of(job, rivals, levels)
        if has_checks and _is_news(job, rivals, runs):
            self.tasks.mark(self.counted_runs, self.counted_runs.key_of(runs), or_create=runs)
        # Where it waits, the new selection marks this job again.
        if not (has_checks and runs.may_leave_out(job, rivals)):
            context_of = partial(CheckContext.of, runs=runs, pulls=pulls, levels=levels)
            shown = self._write(shown, head_sha, context_of, rivals)
            self._tell_owner(job, shown, context_of, rivals)
        return self.jobs.note(job, check=shown.check, look_for_strays_at=shown.look_for_strays_at)

    def _tell_owner(self, job: Job, shown: Job, context_of: ContextOf, rivals: list[Job]) -> None:
        """If the check's name belongs to another job, whose check may no longer be the one that GitHub shows."""
        if is_new := shown.check and (job.work.in_doubt or job.check is None or job.check.id != shown.check.id):
            # Another may have turned up meanwhile.
            rivals = self.jobs.rivals_of(job)
        owner = context_of(shown, rivals).owner
        if owner is None or owner is shown:
            return
        others = [shown, *(rival for rival in rivals if rival is not owner)]
        context = context_of(owner, others)
        write = job_checks.job_write(owner, job_checks.wanted_check(owner, context), context, others)
        if write is not Write.NOTHING or (is_new and owner.work.is_unsettled):
            self.jobs.update(self.jobs.key_of(job), partial(noted, written=shown))
            self.tasks.mark(self.jobs, self.jobs.key_of(owner))

    def _write(self, job: Job, head_sha: str, context_of: ContextOf, rivals: list[Job]) -> Job:
        context = context_of(job, rivals)
        if (wanted := job_checks.wanted_check(job, context)) is None:
            return job
        write = job_checks.job_write(job, wanted, context, rivals)
        if write is Write.NOTHING:
            return job
        is_start = job.check is None and wanted.conclusion is None
        priority = priorities.of_job(job, wanted, context.effective, is_waived=context.waiver is not None)
        wait_until = (job.work.failing_since or self.clock()) + START_PATIENCE if is_start else math.inf
        try:
            written = self.check_runs.write(job, head_sha, wanted, write, priority, wait_until)
        except (QuotaShort, NotYet) as error:
            if not (is_start and (isinstance(error, QuotaShort) or error.retry_at >= wait_until)):
                raise
            self.measure(Measure.STARTS_DROPPED, 1)
            return self.jobs.note(job, start_was_dropped=True)
        if written.check is None or job_checks.has_foreign_check(job):
            return self._write(written, head_sha, context_of, rivals)
        # Only where a result ends a pending check: a label or a change of level can bring a write about days later.
        if job.result and job.check and job.check.conclusion is None:
            self.measure(Measure.CHECK_SECONDS, self.clock() - job.heard_at)
        return written


def _is_news(job: Job, rivals: list[Job], runs: CountedRuns) -> bool:
    """To the selection of runs. So is a real result in place of a failure that the relay had inferred."""
    posted = job.check.conclusion if job.check else None
    is_revised = posted is not None and not posted.passes and job.result is not None and job.result.conclusion != posted
    return is_revised or not all(map(runs.has_seen, [job, *rivals]))
