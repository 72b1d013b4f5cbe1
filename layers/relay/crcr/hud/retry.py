"""Sends a job to the HUD again, after its first try has failed."""

from dataclasses import dataclass

from crcr.core.errors import HudError
from crcr.hud.reporter import HudReporter
from crcr.hud.rows import Forward
from crcr.hud.store import Forwards
from crcr.results.store import Jobs
from crcr.storage.tables import Key
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.worker import Done, GiveUp, Task


@dataclass(frozen=True)
class RetryForward(Task[Forward]):
    store: Forwards
    jobs: Jobs
    hud: HudReporter
    tasks: TaskQueue

    def __call__(self, forward: Forward) -> Done[Forward]:
        key = Key(*forward.job_key)
        job = self.jobs.get(key)
        if job:
            try:
                self.hud.send(job)
            except HudError as error:
                if error.is_final:
                    raise GiveUp(str(error)) from error
                raise
        # Its check may have been waiting for the row.
        self.tasks.mark(self.jobs, key)
        return Done()
