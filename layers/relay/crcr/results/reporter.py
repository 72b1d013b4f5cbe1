"""The seam for whatever is done with a job's new state."""

from collections.abc import Iterable
from typing import ClassVar

from crcr.levels.effective_level import Levels
from crcr.results.model import Job
from crcr.storage.tables import Address


class Reporter:
    """One destination. It keeps its own state, in a record of its own or in `Job.reported`."""

    takes_unconfirmed_jobs: ClassVar[bool] = False

    def to_read(self, job: Job, levels: Levels) -> Iterable[Address]:
        """What it will read if it has something to report. One request fetches this for all reporters."""
        return ()

    def should_report(self, job: Job, levels: Levels) -> bool:
        raise NotImplementedError

    def report(self, job: Job, levels: Levels) -> Job:
        """Returns the job with what it has noted there. After any reporter's failure it may run again."""
        raise NotImplementedError


Reporters = tuple[Reporter, ...]
