"""Finds how a job counts, and which of a commit's checks no longer show that."""

from dataclasses import dataclass

from crcr.domain import job_checks
from crcr.domain.check_runs import Check, Write
from crcr.domain.job_checks import Footing
from crcr.domain.jobs import Job
from crcr.domain.pulls import PullRequest
from crcr.domain.standings import Standings
from crcr.stores.jobs import Gates
from crcr.stores.pulls import PullRequests


@dataclass(frozen=True)
class ReadChecks:
    pulls: PullRequests
    gates: Gates

    def pull_of(self, job: Job) -> PullRequest | None:
        """Its own, unless only another is open at that commit: GitHub then shows the check there."""
        sha, own = job.subject.head_sha or "", self.pulls.numbered(job.subject.pr_number)
        gate = None if own and own.is_open_at(sha) else self.gates.get(self.gates.key(sha))
        others = (self.pulls.numbered(number) for number in (gate.pr_numbers if gate else ()))
        return next((pull for pull in others if pull and pull.is_open_at(sha)), own)

    def outdated(
        self, jobs: list[Job], pull: PullRequest, standings: Standings
    ) -> list[tuple[Job, Check | None, Write]]:
        pulls: dict[int | None, PullRequest | None] = {pull.number: pull}

        def footing_of(job: Job) -> Footing:
            if job.subject.pr_number not in pulls:
                pulls[job.subject.pr_number] = self.pull_of(job)
            return Footing.of(job, pulls[job.subject.pr_number], standings)

        return list(job_checks.outdated(jobs, footing_of))
