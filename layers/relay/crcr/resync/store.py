"""The one resync and the one backfill."""

from crcr.resync.model import Backfill, Resync
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class Resyncs(TaskStore[Resync]):
    table = TableName.LEVELS
    shape = Resync
    kind = "mending"
    bears_on_checks = True
    KEY = Key("mending", "mending")

    def key_of(self, record: Resync) -> Key:
        return self.KEY


class Backfills(TaskStore[Backfill]):
    table = TableName.LEVELS
    shape = Backfill
    kind = "census"
    bears_on_checks = True
    KEY = Key("census", "census")

    def key_of(self, record: Backfill) -> Key:
        return self.KEY
