"""Keeps a job's check equal to what is stored."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.domain import job_checks, priorities, silence
from crcr.domain.check_runs import Write
from crcr.domain.errors import NotYet, QuotaShort
from crcr.domain.findings import State
from crcr.domain.job_checks import Footing
from crcr.domain.jobs import Job
from crcr.domain.levels import Level
from crcr.domain.self_runs import SelfRun
from crcr.domain.times import MINUTE
from crcr.ports.metrics import Measure, Meter
from crcr.ports.platform import Clock
from crcr.services.check_runs import CheckRuns, noted
from crcr.services.comment import Commenter
from crcr.services.enter import EnterJob
from crcr.services.forward import ForwardJob
from crcr.services.inherit import Inherit
from crcr.services.nudges import Nudges
from crcr.services.read_checks import ReadChecks
from crcr.services.read_standings import ReadStandings
from crcr.services.worker import Done
from crcr.stores.jobs import Gates, Jobs, Runs
from crcr.stores.self_runs import SelfRuns

# How long the notice of a start waits for room in the minute's writes.
START_PATIENCE = 5 * MINUTE


@dataclass(frozen=True)
class ReportJob:
    store: Jobs
    runs: Runs
    self_runs: SelfRuns
    gates: Gates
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
        job = self.enter(job)
        standings = self.read_standings()
        if job.subject.is_self_report:
            self.nudges.mark(self.self_runs, self.self_runs.key(job.repo, job.run_id), or_create=SelfRun.of(job))
        elif job.result is None:
            first_question = silence.first_question(job, standings.rules.policy.timeout_of(job.repo))
            self.nudges.mark(self.runs, self.runs.key(job.repo, job.run_id), at=first_question)
        head_sha, standing = job.subject.head_sha if job.can_have_check else None, standings.of(job.repo)
        if head_sha and standing and standing.is_required and not self._gate_knows(job, head_sha):
            # First, so that trouble with the HUD or this check cannot keep a failure from the gate.
            self.nudges.mark(self.gates, self.gates.key(head_sha))
        job = self.forward.first_try(job)
        if head_sha is None:
            return Done()
        if job.inherited and not job.has_looked_for_check and standing and standing.backend.level >= Level.L3:
            job = self.inherit.with_old_check(job, head_sha)
        shown = self.check_runs.recover(job, job_checks.identity_of(job, head_sha, standings.rules.names))
        may_be_shown = shown.check or (standing and standing.backend.level >= Level.L3)
        rivals = self.store.rivals_of(job) if may_be_shown else []
        pulls = self.read_checks.pulls_of(job, rivals, standings)
        shown = self._write(shown, head_sha, Footing.of(job, pulls, standings), rivals)
        if shown.check and (job.work.in_doubt or job.check is None or job.check.id != shown.check.id):
            newest = max([job, *self.store.rivals_of(job)], key=lambda rival: rival.recency)
            if newest is not job:
                # A newer attempt turned up meanwhile, and its check may now be the older of the two.
                self.store.update(self.store.key_of(job), partial(noted, written=shown))
                self.nudges.mark(self.store, self.store.key_of(newest))
        if pulls and job.has_failed and pulls[0].is_open_at(head_sha):
            self.commenter.mention_oncalls(pulls[0], job.repo, standings)
        return Done(partial(noted, written=shown), again_at=shown.look_for_strays_at)

    def _gate_knows(self, job: Job, head_sha: str) -> bool:
        """One more start in a run that it is waiting for changes nothing. A gate at work may have read too early."""
        is_first_of_its_run = job.reported_at < job.run_reported_at + 1
        if job.result or job.run_attempt > 1 or is_first_of_its_run:
            return False
        gate = self.gates.get(self.gates.key(head_sha))
        return gate is not None and gate.states.get(job.repo) is State.RUNNING and not gate.work.is_unsettled

    def _write(self, job: Job, head_sha: str, footing: Footing, rivals: list[Job]) -> Job:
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
            return self._write(written, head_sha, footing, rivals)
        # Only where a result ends a pending check: a label or a change of level can bring a write about days later.
        if job.result and job.check and job.check.conclusion is None:
            self.measure(Measure.CHECK_SECONDS, self.clock() - job.heard_at)
        return written
