"""Jobs that another relay dispatched: GitHub must confirm what they ran for, and they take its checks over."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.callbacks.store import RejectedCallbacks
from crcr.checks import rules as job_checks
from crcr.core.clock import Clock
from crcr.github.check_runs import PostedCheck
from crcr.github.upstream import Upstream
from crcr.levels.effective_level import Levels
from crcr.providers.callers import Sender
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs, Runs
from crcr.tasks.enqueue import TaskQueue
from crcr.webhooks.events import read_pull_request


@dataclass(frozen=True)
class ConfirmReporter(Reporter):
    takes_unconfirmed_jobs = True

    jobs: Jobs
    runs: Runs
    pulls: PullRequests
    rejected: RejectedCallbacks
    upstream: Upstream
    tasks: TaskQueue
    clock: Clock

    def should_report(self, job: Job, levels: Levels) -> bool:
        return job.unconfirmed

    def report(self, job: Job, levels: Levels) -> Job:
        """It is still `unconfirmed` if GitHub denies it."""
        key = self.runs.key(job.repo, job.run_id)
        run = self.runs.get(key)
        is_confirmed = run.is_confirmed if run else None
        if is_confirmed is None:
            is_confirmed = self._belongs(job, job.subject.pr_number or 0, job.subject.head_sha or "")
            self.runs.update(key, partial(replace, is_confirmed=is_confirmed))
        if not is_confirmed:
            cause = f"GitHub says that {job.subject.head_sha} is no commit of pull request {job.subject.pr_number}"
            self.rejected.note(Sender(job.verified_repo, job.repo, job.private), "unconfirmed", cause)
            return job
        return self.jobs.note_now(job, unconfirmed=False)

    def _belongs(self, job: Job, number: int, sha: str) -> bool:
        if (body := self.upstream.pull_request(number)) is None:
            return False
        snapshot = read_pull_request(body)
        # Its labels decide whether there is a check, and the relay may never have heard of it.
        new = PullRequest(delivery_id=job.delivery_id, number=number)
        self.tasks.mark(
            self.pulls, self.pulls.key(number), lambda pull: pull.seen_as([snapshot], self.clock()), or_create=new
        )
        pull = self.pulls.numbered(number) or new
        if sha in (snapshot.head_sha, *pull.earlier_heads):
            return True
        # GitHub names no pull request for a fork's commit, and lists only 250 of a pull request's commits.
        return number in self.upstream.pull_requests_with(sha) or sha in self.upstream.commits_of(number)


@dataclass(frozen=True)
class AdoptCheckReporter(Reporter):
    jobs: Jobs
    upstream: Upstream

    def should_report(self, job: Job, levels: Levels) -> bool:
        is_new = job.adopted and not job.has_looked_for_check
        return is_new and job.can_have_check and levels.may_have_checks(job.repo)

    def report(self, job: Job, levels: Levels) -> Job:
        names = job_checks.identity_of(job, job.commit_id, levels.rules.names).names
        found = [check for name in names for check in self.upstream.find_checks(job.commit_id, name)]
        old = job_checks.left_pending(job, found, self.jobs.rivals_of(job))
        return self.jobs.note_now(job, check=job.check or (old and PostedCheck(old.id)), has_looked_for_check=True)
