"""Files a result for others to be compared with, and compares a pull request's failure with those."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.comparison import rules as comparisons
from crcr.comparison.rules import Comparison
from crcr.comparison.store import NIGHTLY, ON_PULLS, Outcomes
from crcr.pulls.store import PullRequests
from crcr.results.model import Job, latest_pass
from crcr.results.store import Jobs

# Several of them may be of one run or one pull request.
MOST_ON_BASE, MOST_ON_PULLS = 15, 60


@dataclass(frozen=True)
class Compare:
    outcomes: Outcomes
    jobs: Jobs
    pulls: PullRequests

    def __call__(self, job: Job) -> Comparison | None:
        outcome, where = job.outcome, _where_it_ran(job)
        if outcome is None and where and job.compared_as:
            self.outcomes.enter(job, where, replace(job.in_brief, is_void=True))
        if outcome is None or job.result is None or where is None:
            return None
        self.outcomes.enter(job, where, outcome)
        if not outcome.failed or where != ON_PULLS:
            return None
        pull = self.pulls.numbered(job.subject.pr_number)
        snapshot = pull.snapshot if pull else None
        on_base = self.outcomes.before(job, f"refs/heads/{snapshot.base_ref}", MOST_ON_BASE) if snapshot else []
        if not on_base and snapshot and snapshot.base_ref == snapshot.default_branch:
            on_base = self.outcomes.before(job, NIGHTLY, MOST_ON_BASE)
        return comparisons.compare(
            outcome,
            [test.full_name for test in job.result.failed_tests],
            snapshot.base_ref if snapshot else "",
            on_base,
            self.outcomes.before(job, ON_PULLS, MOST_ON_PULLS),
            latest_pass(job, self.jobs.rivals_of(job)),
        )


def _where_it_ran(job: Job) -> str | None:
    subject = job.subject
    if subject.is_self_report:
        return None if subject.event_type == "release" else NIGHTLY
    if subject.tests_a_pull_request:
        return ON_PULLS
    return subject.ref if subject.head_sha and (subject.ref or "").startswith("refs/heads/") else None
