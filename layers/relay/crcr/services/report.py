"""The reconciler: keeps a job's check run equal to what is stored."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.domain import checks, silence
from crcr.domain.checks import Check, Write
from crcr.domain.jobs import Job, PostedCheck
from crcr.domain.pulls import PullRequest
from crcr.domain.times import MINUTE
from crcr.log import logger
from crcr.ports.github import GitHub
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.services.worker import Done
from crcr.stores.dispatches import PullRequests
from crcr.stores.jobs import Jobs, Runs
from crcr.stores.levels import Allowlists

# A call that timed out can still take effect a little later.
STRAY_WAIT = MINUTE


@dataclass(frozen=True)
class ReportJob:
    store: Jobs
    runs: Runs
    pulls: PullRequests
    allowlists: Allowlists
    github: GitHub
    nudges: Nudges
    clock: Clock

    def __call__(self, job: Job) -> Done[Job]:
        if job.result is None:
            first_question = max(job.reported_at, self.clock()) + silence.FIRST_QUESTION
            self.nudges.mark(self.runs, self.runs.key(job.repo, job.run_id), at=first_question)
        number, head_sha = job.subject.pr_number, job.subject.head_sha
        if number is None or head_sha is None or not job.subject.tests_a_pull_request:
            return Done()
        shown = self._write(self._recover(job, head_sha), number, head_sha)

        def note(stored: Job) -> Job:
            return replace(stored, check=shown.check, look_for_strays_at=shown.look_for_strays_at)

        if shown.check and (job.work.in_doubt or job.check is None or job.check.id != shown.check.id):
            newest = max([job, *self.store.rivals_of(job)], key=lambda rival: rival.recency)
            if newest is not job:
                # A newer attempt turned up meanwhile, and its check may now be the older of the two.
                self.store.update(self.store.key_of(job), note)
                self.nudges.mark(self.store, self.store.key_of(newest))
        return Done(note, again_at=shown.look_for_strays_at)

    def _recover(self, job: Job, head_sha: str) -> Job:
        """After a lost answer, learns from GitHub which check run is this job's, and completes any others."""
        now = self.clock()
        if not job.work.in_doubt and (job.look_for_strays_at is None or now < job.look_for_strays_at):
            return job
        found = checks.own_checks(job, self.github.find_checks(head_sha, checks.name_of(job)))
        posted = job.check
        if found and (posted is None or found[-1].id > posted.id or (found[-1].id == posted.id and job.work.in_doubt)):
            posted = PostedCheck(found[-1].id, found[-1].conclusion)
        for stray in found:
            if stray.conclusion is None and posted and stray.id != posted.id:
                self.github.update_check(stray.id, checks.replaced_check(job))
        return replace(job, check=posted, look_for_strays_at=now + STRAY_WAIT if job.work.in_doubt else None)

    def _write(self, job: Job, number: int, head_sha: str) -> Job:
        backend = self.allowlists.current().find(job.repo)
        pull = self.pulls.get(self.pulls.key(number))
        labels = pull.labels if pull else ()
        wanted = checks.wanted_check(job, backend, labels)
        if wanted is None:
            return job
        write = checks.write_for(job, wanted, shown=checks.is_shown(backend, labels), rivals=self.store.rivals_of(job))
        if write is Write.CREATE:
            if job.check and job.check.conclusion is None:
                job = replace(job, look_for_strays_at=self.clock())
            return _posted(job, wanted, self.github.create_check(head_sha, wanted))
        if write is Write.UPDATE and job.check:
            if not self.github.update_check(job.check.id, wanted):
                return self._write(replace(job, check=None), number, head_sha)
            return _posted(job, wanted, job.check.id)
        return job


@dataclass(frozen=True)
class ReportPullRequest:
    """Marks the checks on a pull request's head that its labels no longer agree with."""

    store: PullRequests
    jobs: Jobs
    allowlists: Allowlists
    nudges: Nudges

    def __call__(self, pull: PullRequest) -> Done[PullRequest]:
        if pull.snapshot is None:
            return Done()
        allowlist = self.allowlists.current()
        for job in self.jobs.of_head(pull.number, pull.snapshot.head_sha):
            wanted = checks.wanted_check(job, allowlist.find(job.repo), pull.labels)
            differs = wanted is not None and (job.check is None or job.check != wanted.posted_as(job.check.id))
            # A worker that holds the claim may have read the old labels.
            if differs or job.work.claimed_until is not None:
                self.nudges.mark(self.jobs, self.jobs.key_of(job))
        return Done()


def _posted(job: Job, check: Check, check_run_id: int) -> Job:
    logger.info("Wrote check", check=check.name, check_run_id=check_run_id, conclusion=check.conclusion)
    return replace(job, check=check.posted_as(check_run_id))
