"""Stores another relay's jobs and levels. They are history alone: nothing goes to GitHub or the HUD."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec import Struct

from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.limits import RESULT_RETENTION
from crcr.core.times import HOUR
from crcr.evaluator.imports import ImportedJob, ImportedLevel
from crcr.evaluator.job_log import JobLog
from crcr.evaluator.samples import sample_of
from crcr.history.store import History
from crcr.results.model import Job
from crcr.results.self_runs import SelfRun
from crcr.results.store import Jobs, LastActivities, SelfRuns
from crcr.tasks.enqueue import TaskQueue

THREADS = 16
# Keeps a page of the job log within an item, whatever the jobs are called.
PAGE_JOBS = 40


class ImportCounts(Struct):
    added: int = 0
    known: int = 0
    unlisted: int = 0
    too_old: int = 0
    in_the_future: int = 0
    levels_added: int = 0


@dataclass(frozen=True)
class ImportHistory:
    jobs: Jobs
    job_log: JobLog
    activities: LastActivities
    history: History
    self_runs: SelfRuns
    configurations: Configurations
    tasks: TaskQueue
    clock: Clock

    def __call__(self, rows: Sequence[ImportedJob], levels: Sequence[ImportedLevel]) -> ImportCounts:
        allowlist, now = self.configurations.current().allowlist, self.clock()
        counts = ImportCounts()
        wanted = []
        for row in rows:
            if (backend := allowlist.find(row.downstream_repo)) is None:
                counts.unlisted += 1
            elif (job := row.as_job(backend.repo, backend.level)).heard_at > now + HOUR:
                counts.in_the_future += 1
            elif job.reported_at <= now - RESULT_RETENTION:
                counts.too_old += 1
            else:
                wanted.append(job)
        counts.added = self._add(wanted)
        counts.known = len(wanted) - counts.added
        for level in levels:
            if (backend := allowlist.find(level.repo)) and 0 < level.since.timestamp() <= now:
                counts.levels_added += self.history.create(level.as_change(backend.repo))
        return counts

    def _add(self, jobs: list[Job]) -> int:
        with ThreadPoolExecutor(THREADS) as pool:
            stored = pool.map(self.jobs.get, map(self.jobs.key_of, jobs))
            new = [job for job, known in zip(jobs, stored, strict=True) if known is None]
            by_repo = defaultdict(list)
            for job in new:
                by_repo[job.repo].append(sample_of(job))
            # The job log first: a job that is stored is never looked at again, and a page entered twice does no harm.
            for repo, samples in by_repo.items():
                for start in range(0, len(samples), PAGE_JOBS):
                    self.job_log.append(repo, samples[start : start + PAGE_JOBS])
            added = sum(pool.map(self.jobs.create, new))
        for latest in {job.repo: job for job in sorted(new, key=lambda job: job.heard_at)}.values():
            self.activities.note(latest)
        # Known ones too, in case an earlier try stopped here.
        for job in {(job.repo, job.run_id): job for job in jobs if job.subject.is_self_report}.values():
            self.tasks.mark(self.self_runs, self.self_runs.key(job.repo, job.run_id), or_create=SelfRun.of(job))
        return added
