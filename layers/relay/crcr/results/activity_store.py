"""In the Jobs table: each repo's latest sign of life."""

from crcr.results.last_activity import Pulse
from crcr.results.model import Job
from crcr.storage.records import OnePerRepo


class Pulses(OnePerRepo[Pulse]):
    shape = Pulse
    partition = "pulses"

    def beat(self, job: Job) -> None:
        self.upsert(self.key(job.repo), lambda pulse: (pulse or Pulse(job.repo)).after(job, self._clock()))
