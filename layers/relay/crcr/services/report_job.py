"""Keeps a job's check equal to what is stored."""

from dataclasses import dataclass
from functools import partial

from crcr.domain import job_checks, silence
from crcr.domain.check_runs import Write
from crcr.domain.job_checks import Footing
from crcr.domain.jobs import Job
from crcr.domain.pulls import PullRequest
from crcr.domain.standings import Standings
from crcr.domain.times import DAY
from crcr.domain.wording import notes
from crcr.services.check_runs import CheckRuns, noted
from crcr.services.comment import Commenter
from crcr.services.nudges import Nudges
from crcr.services.read_standings import ReadStandings
from crcr.services.worker import Done
from crcr.stores.jobs import Gates, Jobs, Runs
from crcr.stores.pulls import PullRequests

# A promotion or a restore can bring hundreds of old failures to light, and those are no news.
NEWS_FOR = DAY


@dataclass(frozen=True)
class ReportJob:
    store: Jobs
    runs: Runs
    gates: Gates
    pulls: PullRequests
    read_standings: ReadStandings
    check_runs: CheckRuns
    commenter: Commenter
    nudges: Nudges

    def __call__(self, job: Job) -> Done[Job]:
        standings = self.read_standings()
        if job.result is None:
            first_question = silence.first_question(job, standings.rules.policy.timeout_of(job.repo))
            self.nudges.mark(self.runs, self.runs.key(job.repo, job.run_id), at=first_question)
        head_sha = job.subject.head_sha
        if head_sha is None or not job.subject.tests_a_pull_request:
            return Done()
        pull = self.pulls.numbered(job.subject.pr_number)
        footing = Footing.of(job, pull, standings)
        if footing.standing and footing.standing.is_required:
            # First, so that trouble with this check cannot keep a failure from the gate.
            self.nudges.mark(self.gates, self.gates.key(head_sha))
        shown = self._write(self.check_runs.recover(job, job_checks.identity_of(job, head_sha)), head_sha, footing)
        if shown.check and (job.work.in_doubt or shown.check != job.check):
            self._follow_up(job, shown, pull, footing, standings)
        return Done(partial(noted, written=shown), again_at=shown.look_for_strays_at)

    def _write(self, job: Job, head_sha: str, footing: Footing) -> Job:
        if (wanted := job_checks.wanted_check(job, footing)) is None:
            return job
        write = job_checks.job_write(job, wanted, footing, self.store.rivals_of(job))
        if write is Write.NOTHING:
            return job
        written = self.check_runs.write(job, head_sha, wanted, write)
        return written if written.check else self._write(written, head_sha, footing)

    def _follow_up(
        self, job: Job, shown: Job, pull: PullRequest | None, footing: Footing, standings: Standings
    ) -> None:
        is_new = job.work.in_doubt or job.check is None or (shown.check and job.check.id != shown.check.id)
        if not (is_new or job.has_failed):
            return
        newest = max([job, *self.store.rivals_of(job)], key=lambda rival: rival.recency)
        if newest is job:
            self._mention_oncalls(shown, pull, footing, standings)
        elif is_new:
            # A newer attempt turned up meanwhile, and its check may now be the older of the two.
            self.store.update(self.store.key_of(job), partial(noted, written=shown))
            self.nudges.mark(self.store, self.store.key_of(newest))

    def _mention_oncalls(self, job: Job, pull: PullRequest | None, footing: Footing, standings: Standings) -> None:
        standing, conclusion = footing.standing, job.check.conclusion if job.check else None
        if not (standings.rules.policy.mention_oncalls and standing and standing.backend.oncalls):
            return
        if conclusion is None or conclusion.passes or standings.now > job.heard_at + NEWS_FOR:
            return
        if pull is None or not pull.is_open_at(job.subject.head_sha):
            return
        if pull.head.was_sent_again(job.repo, after=job.delivery_id):
            return
        topic = f"oncalls#{job.repo.lower()}"
        self.commenter.say_once(pull.number, topic, notes.oncall_mention(job, standing), job.delivery_id)
