"""Adds late triage verdicts to the caller's finished jobs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from crcr.domain.allowlist import Backend
from crcr.domain.jobs import Job, commit_id
from crcr.domain.reports import LateReport
from crcr.domain.text import digest
from crcr.services.nudges import Nudges
from crcr.stores.dispatches import Dispatches
from crcr.stores.jobs import Jobs
from crcr.stores.self_runs import Directory

THREADS = 16


@dataclass(frozen=True)
class AttachVerdicts:
    dispatches: Dispatches
    directory: Directory
    jobs: Jobs
    nudges: Nudges

    def __call__(self, backend: Backend, reports: Sequence[LateReport]) -> list[str]:
        """Of two verdicts on one job, the later in the list stands."""
        latest = {_job_named_by(report): report for report in reports}
        with ThreadPoolExecutor(THREADS) as pool:
            found = dict(zip(latest, pool.map(partial(self._attach, backend.repo), latest.values()), strict=True))
        return ["attached" if found[_job_named_by(report)] else "no_such_row" for report in reports]

    def _attach(self, repo: str, report: LateReport) -> bool:
        delivery_id, name_id = _job_named_by(report)
        dispatch = self.dispatches.get(self.dispatches.key(delivery_id[:200], repo))
        commits = (
            self.directory.commit_of(repo, delivery_id, name_id),
            dispatch and commit_id(dispatch.subject, delivery_id, ""),
        )
        namesakes = (job for commit in commits if commit for job in self.jobs.namesakes(commit, repo, name_id))
        finished = [job for job in namesakes if job.delivery_id == delivery_id and job.result]
        # A verdict explains a failure, and a re-run may have passed since.
        job = max(finished, key=lambda job: (job.has_failed, job.recency), default=None)
        if job:
            self.nudges.mark(self.jobs, self.jobs.key_of(job), partial(Job.triaged, triage=report.triage, late=True))
        return job is not None


def _job_named_by(report: LateReport) -> tuple[str, str]:
    return report.delivery_id, digest(report.workflow, report.job_name)
