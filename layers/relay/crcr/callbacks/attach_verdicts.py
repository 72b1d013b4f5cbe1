"""Adds late triage verdicts to the caller's finished jobs, in few enough calls for 2,000 to fit one request."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from crcr.callbacks.reports import LateReport
from crcr.callbacks.store import JobLocations
from crcr.config.allowlist import Backend
from crcr.core.clock import Clock
from crcr.core.text import digest
from crcr.dispatch.store import Dispatches
from crcr.hud import rows as hud
from crcr.results.model import Job, commit_id
from crcr.results.store import Jobs
from crcr.storage.records import Versioned
from crcr.tasks.enqueue import TaskQueue

THREADS = 16
# One SQS batch.
BATCH = 10


class _Name(NamedTuple):
    delivery_id: str
    name_id: str
    check_run_id: str | None


@dataclass(frozen=True)
class AttachVerdicts:
    dispatches: Dispatches
    locations: JobLocations
    jobs: Jobs
    tasks: TaskQueue
    clock: Clock

    def __call__(self, backend: Backend, reports: Sequence[LateReport]) -> tuple[list[str], tuple[str, ...]]:
        """Returns what became of each, and warnings. Of two verdicts on one job, the later in the list stands."""
        latest = list({_job_named_by(report): report for report in reports}.values())
        deliveries = list({report.delivery_id for report in latest})
        batches = [latest[start : start + BATCH] for start in range(0, len(latest), BATCH)]
        with ThreadPoolExecutor(THREADS) as pool:
            commits = dict(zip(deliveries, pool.map(partial(self._commit_of, backend.repo), deliveries), strict=True))
            found = dict(chain.from_iterable(pool.map(partial(self._attach, backend.repo, commits), batches)))
        results = ["attached" if _job_named_by(report) in found else "no_such_row" for report in reports]
        kept = sum(hud.keeps_other_verdict(job) for job in found.values())
        return results, (
            f"PyTorch's HUD takes one verdict for a job, and keeps its first for {kept:,}",
        ) if kept else ()

    def _commit_of(self, repo: str, delivery_id: str) -> str | None:
        dispatch = self.dispatches.get(self.dispatches.key(delivery_id[:200], repo))
        return commit_id(dispatch.subject, delivery_id, "") if dispatch else None

    def _attach(self, repo: str, commits: Mapping[str, str | None], batch: list[LateReport]) -> list[tuple[_Name, Job]]:
        attached, changed = [], []
        for report in batch:
            name = _job_named_by(report)
            found = self._find(repo, commits[report.delivery_id], name)
            if found := found or self._find(repo, self.locations.commit_of(repo, name.delivery_id, name.name_id), name):
                attached.append((name, self._triaged(report, found.record)))
                # So that the repeat of a report that ran out of time gets further.
                if found.record.triaged(report.triage, late=True) != found.record:
                    changed.append(self.jobs.update_from(found, partial(self._triaged, report)))
        self.tasks.enqueue(self.jobs, filter(None, changed))
        return attached

    def _find(self, repo: str, commit: str | None, name: _Name) -> Versioned[Job] | None:
        namesakes = self.jobs.namesakes(commit, repo, name.name_id) if commit else []
        of_delivery = [each for each in namesakes if each.record.delivery_id == name.delivery_id]
        singled_out = [each for each in of_delivery if name.check_run_id in hud.ids_of(each.record)]
        finished = [each for each in singled_out or of_delivery if each.record.result]
        # A verdict explains a failure, and a re-run may have passed since.
        return max(finished, key=lambda each: (each.record.has_failed, each.record.recency), default=None)

    def _triaged(self, report: LateReport, job: Job) -> Job:
        # What the HUD has of a job from the first release can be told only with the verdict that it had.
        job = replace(job, forwarded=job.forwarded and hud.forwarded_so_far(job))
        return replace(job.triaged(report.triage, late=True), work=job.work.marked(self.clock()))


def _job_named_by(report: LateReport) -> _Name:
    return _Name(report.delivery_id, digest(report.workflow, report.job_name), report.check_run_id)
