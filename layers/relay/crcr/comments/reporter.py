"""Mentions a backend's on-calls when one of its jobs fails on a pull request."""

from dataclasses import dataclass

from crcr.checks.read_checks import ReadChecks
from crcr.comments.post_comment import Commenter
from crcr.levels.effective_level import Levels
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs


@dataclass(frozen=True)
class OnCallReporter(Reporter):
    jobs: Jobs
    read_checks: ReadChecks
    commenter: Commenter

    def should_report(self, job: Job, levels: Levels) -> bool:
        backend = levels.rules.find(job.repo) if levels.may_have_checks(job.repo) else None
        has_oncalls = levels.rules.policy.mention_oncalls and backend is not None and bool(backend.oncalls)
        return has_oncalls and job.can_have_check and job.has_failed

    def report(self, job: Job, levels: Levels) -> Job:
        pulls = self.read_checks.pulls_of(job, self.jobs.rivals_of(job), levels)
        if pulls and pulls[0].is_open_at(job.subject.head_sha):
            self.commenter.mention_oncalls(pulls[0], job.repo, levels)
        return job
