"""Hands a job's state to each reporter that has something to do with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from crcr.config.store import Configurations
from crcr.levels.effective_level import Levels
from crcr.levels.read_levels import ReadLevels
from crcr.results.model import Job
from crcr.results.reporter import Reporter, Reporters
from crcr.results.store import Jobs, LastActivities, Runs
from crcr.storage.session import Storage
from crcr.storage.tables import Address, Key
from crcr.tasks.worker import Done, Task, is_a_wait, leaves_doubt


@dataclass(frozen=True)
class ReportJob(Task[Job]):
    store: Jobs
    runs: Runs
    activities: LastActivities
    storage: Storage
    configurations: Configurations
    read_levels: ReadLevels
    reporters: Reporters

    def read_with(self, key: Key) -> Iterable[Address]:
        repo, run_id = self.store.run_of(key)
        yield self.configurations.address(self.configurations.KEY)
        yield self.activities.address(self.activities.key(repo))
        yield self.runs.address(self.runs.key(repo, run_id))

    def __call__(self, job: Job) -> Done[Job]:
        levels = self.read_levels(with_overrides=False)
        if job.subject.tests_a_pull_request and (levels.may_have_checks(job.repo) or job.may_have_written_check):
            # A downgrade changes nothing else about a job.
            levels = self.read_levels()
        self.storage.prefetch(partial(self._to_read, job, levels))
        failures = []
        for reporter in self.reporters:
            try:
                if self._is_for(reporter, job, levels):
                    job = reporter.report(job, levels)
            except Exception as error:  # noqa: BLE001
                # It delays no other reporter, and is raised below.
                failures.append(error)
        if failures:
            raise min(failures, key=lambda error: (not leaves_doubt(error), is_a_wait(error)))
        return Done(again_at=job.look_for_strays_at)

    def _to_read(self, job: Job, levels: Levels) -> Iterator[Address]:
        for reporter in self.reporters:
            if self._is_for(reporter, job, levels):
                yield from reporter.to_read(job, levels)

    @staticmethod
    def _is_for(reporter: Reporter, job: Job, levels: Levels) -> bool:
        return (reporter.takes_unconfirmed_jobs or not job.unconfirmed) and reporter.should_report(job, levels)
