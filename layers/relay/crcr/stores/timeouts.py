"""In the Jobs table: the jobs whose annotations are to be read."""

from crcr.domain.limits import DISPATCH_RETENTION
from crcr.domain.text import digest
from crcr.domain.timeouts import TimeoutLookup
from crcr.ports.tables import Key
from crcr.stores.records import WorkRecords


class TimeoutLookups(WorkRecords[TimeoutLookup]):
    shape = TimeoutLookup
    kind = "timeout"
    names_a_repo = True
    calls_a_backend = True

    def key_of(self, record: TimeoutLookup) -> Key:
        return Key(f"timeout#{digest(*record.job_key)}", f"repo#{self._filed(record.repo)}")

    def _expires_at(self, record: TimeoutLookup) -> float:
        return self._clock() + DISPATCH_RETENTION
