"""Jobs that another relay dispatched: GitHub must confirm what they ran for, and they take its checks over."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.callbacks.store import TurnedAways
from crcr.checks import rules as job_checks
from crcr.github.check_runs import Identity
from crcr.github.ports import Upstream
from crcr.providers.model import Sender
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests
from crcr.results.model import Job, PostedCheck
from crcr.results.store import Jobs, Runs
from crcr.tasks.enqueue import Nudges
from crcr.webhooks.events import read_pull_request


@dataclass(frozen=True)
class Inherit:
    jobs: Jobs
    runs: Runs
    pulls: PullRequests
    turned_away: TurnedAways
    upstream: Upstream
    nudges: Nudges
    clock: Clock

    def confirmed(self, job: Job) -> Job:
        """It is still `unconfirmed` if GitHub denies it."""
        key = self.runs.key(job.repo, job.run_id)
        run = self.runs.get(key)
        is_confirmed = run.is_confirmed if run else None
        if is_confirmed is None:
            is_confirmed = self._belongs(job, job.subject.pr_number or 0, job.subject.head_sha or "")
            self.runs.update(key, partial(replace, is_confirmed=is_confirmed))
        if not is_confirmed:
            cause = f"GitHub says that {job.subject.head_sha} is no commit of pull request {job.subject.pr_number}"
            self.turned_away.note(Sender(job.verified_repo, job.repo, job.private), "unconfirmed", cause)
            return job
        self.jobs.update(self.jobs.key_of(job), partial(replace, unconfirmed=False))
        return replace(job, unconfirmed=False)

    def with_old_check(self, job: Job, identity: Identity) -> Job:
        found = [check for name in identity.names for check in self.upstream.find_checks(identity.head_sha, name)]
        old = job_checks.left_pending(job, found, self.jobs.rivals_of(job))
        adopted = partial(replace, check=job.check or (old and PostedCheck(old.id)), has_looked_for_check=True)
        self.jobs.update(self.jobs.key_of(job), adopted)
        return adopted(job)

    def _belongs(self, job: Job, number: int, sha: str) -> bool:
        if (body := self.upstream.pull_request(number)) is None:
            return False
        snapshot = read_pull_request(body)
        # Its labels decide whether there is a check, and the relay may never have heard of it.
        new = PullRequest(delivery_id=job.delivery_id, number=number)
        self.nudges.mark(
            self.pulls, self.pulls.key(number), lambda pull: pull.seen_as([snapshot], self.clock()), or_create=new
        )
        pull = self.pulls.numbered(number) or new
        if sha in (snapshot.head_sha, *pull.earlier_heads):
            return True
        # GitHub names no pull request for a fork's commit, and lists only 250 of a pull request's commits.
        return number in self.upstream.pull_requests_with(sha) or sha in self.upstream.commits_of(number)
