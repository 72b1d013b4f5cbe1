"""Keeps a job's check equal to what is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.checks import priority as priorities
from crcr.checks import rules as job_checks
from crcr.checks.read_checks import ReadChecks
from crcr.checks.rules import Footing
from crcr.checks.writer import CheckRuns, noted
from crcr.comments.post_comment import Commenter
from crcr.core.errors import NotYet, QuotaShort, Unavailable
from crcr.core.metrics import Measure, Meter
from crcr.core.times import MINUTE
from crcr.cutover.adopt_jobs import Inherit
from crcr.evaluator.reporter import EnterJob
from crcr.gate.rules import State
from crcr.github.check_runs import Write
from crcr.hud.reporter import ForwardJob
from crcr.levels.effective_level import Standings
from crcr.levels.read_levels import ReadStandings
from crcr.results.model import Job
from crcr.results.self_run_store import SelfRuns
from crcr.results.self_runs import SelfRun
from crcr.results.store import CountedRunLists, Gates, Jobs, Runs
from crcr.runs.selection import CountedRuns
from crcr.storage.tables import Key
from crcr.tasks.enqueue import Nudges
from crcr.tasks.worker import Done
from crcr.timeouts import silence

# How long the notice of a start waits for room in the minute's writes.
START_PATIENCE = 5 * MINUTE

FootingOf = Callable[[Job, list[Job]], Footing]


@dataclass(frozen=True)
class ReportJob:
    store: Jobs
    runs: Runs
    self_runs: SelfRuns
    gates: Gates
    counted_runs: CountedRunLists
    read_standings: ReadStandings
    read_checks: ReadChecks
    inherit: Inherit
    enter: EnterJob
    forward: ForwardJob
    check_runs: CheckRuns
    commenter: Commenter
    nudges: Nudges
    measure: Meter
    clock: Clock

    def __call__(self, job: Job) -> Done[Job]:
        if job.unconfirmed and (job := self.inherit.confirmed(job)).unconfirmed:
            return Done()
        standings = self.read_standings()
        head_sha, standing = job.subject.head_sha if job.can_have_check else None, standings.of(job.repo)
        gate = self.gates.key(head_sha) if head_sha and standing and standing.is_required else None
        if gate and not self._gate_knows(job, gate):
            # First, so that no trouble with the statistics, the HUD or this check can keep a failure from the gate.
            self.nudges.mark(self.gates, gate)
        try:
            entered = self.enter(job)
        except Unavailable:
            # The check is written all the same, and the retry makes up for the rest.
            self.store.update(self.store.key_of(job), self._report(job, head_sha, standings).change or replace)
            raise
        if gate and entered.excuse != job.excuse:
            self.nudges.mark(self.gates, gate)
        return self._report(entered, head_sha, standings)

    def _report(self, job: Job, head_sha: str | None, standings: Standings) -> Done[Job]:
        if job.subject.is_self_report:
            self.nudges.mark(self.self_runs, self.self_runs.key(job.repo, job.run_id), or_create=SelfRun.of(job))
        elif job.result is None:
            first_question = silence.first_question(job, standings.rules.policy.timeout_of(job.repo))
            self.nudges.mark(self.runs, self.runs.key(job.repo, job.run_id), at=first_question)
        job = self.forward.first_try(job)
        if head_sha is None:
            return Done()
        has_checks = standings.may_have_checks(job.repo)
        identity = job_checks.identity_of(job, head_sha, standings.rules.names)
        if job.inherited and not job.has_looked_for_check and has_checks:
            job = self.inherit.with_old_check(job, identity)
        shown = self.check_runs.recover(job, identity)
        rivals = self.store.rivals_of(job) if shown.check or has_checks else []
        runs = self.read_checks.runs_of(job, standings)
        pulls = self.read_checks.pulls_of(job, rivals, standings)
        if has_checks and _is_news(job, rivals, runs):
            self.nudges.mark(self.counted_runs, self.counted_runs.key_of(runs), or_create=runs)
        # Where it waits, the new selection marks this job again.
        if not (has_checks and runs.may_leave_out(job, rivals)):
            footing_of = partial(Footing.of, runs=runs, pulls=pulls, standings=standings)
            shown = self._write(shown, head_sha, footing_of, rivals)
            self._tell_owner(job, shown, footing_of, rivals)
        if pulls and job.has_failed and pulls[0].is_open_at(head_sha):
            self.commenter.mention_oncalls(pulls[0], job.repo, standings)
        return Done(partial(noted, written=shown), again_at=shown.look_for_strays_at)

    def _tell_owner(self, job: Job, shown: Job, footing_of: FootingOf, rivals: list[Job]) -> None:
        """If the check's name belongs to another job, whose check may no longer be the one that GitHub shows."""
        if is_new := shown.check and (job.work.in_doubt or job.check is None or job.check.id != shown.check.id):
            # Another may have turned up meanwhile.
            rivals = self.store.rivals_of(job)
        owner = footing_of(shown, rivals).owner
        if owner is None or owner is shown:
            return
        others = [shown, *(rival for rival in rivals if rival is not owner)]
        footing = footing_of(owner, others)
        write = job_checks.job_write(owner, job_checks.wanted_check(owner, footing), footing, others)
        if write is not Write.NOTHING or (is_new and owner.work.is_unsettled):
            self.store.update(self.store.key_of(job), partial(noted, written=shown))
            self.nudges.mark(self.store, self.store.key_of(owner))

    def _gate_knows(self, job: Job, key: Key) -> bool:
        """One more start in a run that it is waiting for changes nothing. A gate at work may have read too early."""
        is_first_of_its_run = job.reported_at < job.run_reported_at + 1
        if job.result or job.run_attempt > 1 or is_first_of_its_run:
            return False
        gate = self.gates.get(key)
        return gate is not None and gate.states.get(job.repo) is State.RUNNING and not gate.work.is_unsettled

    def _write(self, job: Job, head_sha: str, footing_of: FootingOf, rivals: list[Job]) -> Job:
        footing = footing_of(job, rivals)
        if (wanted := job_checks.wanted_check(job, footing)) is None:
            return job
        write = job_checks.job_write(job, wanted, footing, rivals)
        if write is Write.NOTHING:
            return job
        is_start = job.check is None and wanted.conclusion is None
        priority = priorities.of_job(job, wanted, footing.standing, is_waived=footing.waiver is not None)
        try:
            written = self.check_runs.write(job, head_sha, wanted, write, priority)
        except (QuotaShort, NotYet) as error:
            has_waited = self.clock() >= (job.work.failing_since or self.clock()) + START_PATIENCE
            if not (is_start and (isinstance(error, QuotaShort) or has_waited)):
                raise
            self.measure(Measure.STARTS_DROPPED, 1)
            self.store.update_soon(self.store.key_of(job), partial(replace, start_was_dropped=True))
            return job
        if written.check is None:
            return self._write(written, head_sha, footing_of, rivals)
        # Only where a result ends a pending check: a label or a change of level can bring a write about days later.
        if job.result and job.check and job.check.conclusion is None:
            self.measure(Measure.CHECK_SECONDS, self.clock() - job.heard_at)
        return written


def _is_news(job: Job, rivals: list[Job], runs: CountedRuns) -> bool:
    """To the selection of runs. So is a real result in place of a failure that the relay had inferred."""
    posted = job.check.conclusion if job.check else None
    is_revised = posted is not None and not posted.passes and job.result is not None and job.result.conclusion != posted
    return is_revised or not all(map(runs.has_seen, [job, *rivals]))
