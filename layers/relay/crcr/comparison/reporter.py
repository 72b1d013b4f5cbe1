"""Notes on a failed job what else was going wrong: the same job elsewhere, and a declared incident."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.comparison import rules as comparisons
from crcr.comparison.store import NIGHTLY, ON_PULLS, Outcomes
from crcr.levels.effective_level import Levels
from crcr.levels.store import Incidents
from crcr.pulls.store import PullRequests
from crcr.results.model import Job, latest_pass
from crcr.results.outcomes import Comparison
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs
from crcr.webhooks.triggers import Push, SelfReported

# Several of them may be of one run or one pull request.
MOST_ON_BASE, MOST_ON_PULLS = 15, 60


@dataclass(frozen=True)
class ComparisonReporter(Reporter):
    outcomes: Outcomes
    jobs: Jobs
    pulls: PullRequests

    def should_report(self, job: Job, levels: Levels) -> bool:
        return job.compared_as != job.result_digest

    def report(self, job: Job, levels: Levels) -> Job:
        comparison = self._compare(job)
        # An open page is about to look for it.
        note = self.jobs.note_now if comparison else self.jobs.note
        return note(job, comparison=comparison, compared_as=job.result_digest)

    def _compare(self, job: Job) -> Comparison | None:
        outcome, where = job.outcome, _where_it_ran(job)
        if outcome is None and where and job.compared_as:
            self.outcomes.add(job, where, replace(job.in_brief, is_void=True))
        if outcome is None or job.result is None or where is None:
            return None
        self.outcomes.add(job, where, outcome)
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
    match job.subject.trigger:
        case SelfReported(is_release=False):
            return NIGHTLY
        case trigger if trigger.tests_a_pull_request:
            return ON_PULLS
        case Push(str(ref), str()) if ref.startswith("refs/heads/"):
            return ref
    return None


@dataclass(frozen=True)
class IncidentReporter(Reporter):
    """At every pass, since one can be declared or withdrawn after the failure."""

    incidents: Incidents
    jobs: Jobs

    def should_report(self, job: Job, levels: Levels) -> bool:
        return job.can_have_check and (job.has_failed or job.incident is not None)

    def report(self, job: Job, levels: Levels) -> Job:
        return self.jobs.note(job, incident=job.failed_during(self.incidents.all()))
