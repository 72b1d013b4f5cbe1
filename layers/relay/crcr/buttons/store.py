"""The re-runs that people have asked for."""

from crcr.buttons.model import Rerun
from crcr.core.limits import DISPATCH_RETENTION
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class Reruns(TaskStore[Rerun]):
    table = TableName.DISPATCHES
    shape = Rerun
    kind = "rerun"
    bears_on_checks = True
    calls_a_backend = True
    names_a_repo = True

    def key_of(self, record: Rerun) -> Key:
        return Key(f"click#{record.delivery_id}", f"repo#{self._filed(record.repo)}#{record.run_id}")

    def _expires_at(self, record: Rerun) -> float:
        return self._clock() + DISPATCH_RETENTION
