"""Counts the jobs of a run that reports itself, so that no page has to read them."""

from dataclasses import dataclass

from crcr.core.clock import Clock, is_recent
from crcr.levels.effective_level import Levels
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.self_runs import SelfRun
from crcr.results.store import Jobs, LastActivities, SelfRuns
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.worker import Done, Task

# Each count reads the whole run, so a burst of reports into a large one shares a count.
LARGE_RUN, PAUSE = 100, 5


@dataclass(frozen=True)
class CountSelfRun(Task[SelfRun]):
    store: SelfRuns
    jobs: Jobs
    activities: LastActivities
    clock: Clock

    def __call__(self, run: SelfRun) -> Done[SelfRun]:
        now = self.clock()
        if run.jobs >= LARGE_RUN and is_recent(run.counted_at, PAUSE, now):
            return Done(again_at=run.counted_at + PAUSE)
        if jobs := self.jobs.on_commit(f"@{run.run_id}", run.repo):
            self.store.update(self.store.key_of(run), lambda stored: stored.counting(jobs, now))
            self.activities.note(max(jobs, key=lambda job: job.heard_at))
        return Done()


@dataclass(frozen=True)
class SelfRunReporter(Reporter):
    self_runs: SelfRuns
    tasks: TaskQueue

    def should_report(self, job: Job, levels: Levels) -> bool:
        return job.subject.is_self_report

    def report(self, job: Job, levels: Levels) -> Job:
        self.tasks.mark(self.self_runs, self.self_runs.key(job.repo, job.run_id), or_create=SelfRun.of(job))
        return job
