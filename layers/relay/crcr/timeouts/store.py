"""The jobs whose annotations are to be read."""

from crcr.core.limits import DISPATCH_RETENTION
from crcr.core.text import digest
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore
from crcr.timeouts.annotations import TimeoutLookup


class TimeoutLookups(TaskStore[TimeoutLookup]):
    table = TableName.JOBS
    shape = TimeoutLookup
    kind = "timeout"
    names_a_repo = True
    calls_a_backend = True

    def key_of(self, record: TimeoutLookup) -> Key:
        return Key(f"timeout#{digest(*record.job_key)}", f"repo#{self._filed(record.repo)}")

    def _expires_at(self, record: TimeoutLookup) -> float:
        return self._clock() + DISPATCH_RETENTION
