"""Counts the jobs of a run that reports itself, so that no page has to read them."""

from dataclasses import dataclass

from crcr.app.platform import Clock
from crcr.core.clock import is_recent
from crcr.results.activity_store import Pulses
from crcr.results.self_run_store import SelfRuns
from crcr.results.self_runs import SelfRun
from crcr.results.store import Jobs
from crcr.tasks.worker import Done

# Each count reads the whole run, so a burst of reports into a large one shares a count.
LARGE_RUN, PAUSE = 100, 5


@dataclass(frozen=True)
class CountSelfRun:
    store: SelfRuns
    jobs: Jobs
    pulses: Pulses
    clock: Clock

    def __call__(self, run: SelfRun) -> Done[SelfRun]:
        now = self.clock()
        if run.jobs >= LARGE_RUN and is_recent(run.counted_at, PAUSE, now):
            return Done(again_at=run.counted_at + PAUSE)
        if jobs := self.jobs.on_commit(f"@{run.run_id}", run.repo):
            self.store.update(self.store.key_of(run), lambda stored: stored.counting(jobs, now))
            self.pulses.beat(max(jobs, key=lambda job: job.heard_at))
        return Done()
