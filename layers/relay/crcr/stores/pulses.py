"""In the Jobs table: each repo's latest sign of life."""

from crcr.domain.jobs import Job
from crcr.domain.pulses import Pulse
from crcr.ports.tables import Key
from crcr.stores.records import Records


class Pulses(Records[Pulse]):
    shape = Pulse

    @staticmethod
    def key(repo: str) -> Key:
        return Key("pulses", repo.lower())

    def key_of(self, record: Pulse) -> Key:
        return self.key(record.repo)

    def beat(self, job: Job) -> None:
        self.upsert(self.key(job.repo), lambda pulse: (pulse or Pulse(job.repo)).after(job, self._clock()))

    def by_repo(self) -> dict[str, Pulse]:
        """Keyed by the name in lower case."""
        return {pulse.repo.lower(): pulse for pulse in self._all_live(self._table.query("pulses", page_size=2_000))}
