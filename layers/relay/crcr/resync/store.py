"""The one resync and the one backfill."""

from crcr.resync.model import Census, Mending
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import WorkRecords


class Mendings(WorkRecords[Mending]):
    table = TableName.LEVELS
    shape = Mending
    kind = "mending"
    bears_on_checks = True
    KEY = Key("mending", "mending")

    def key_of(self, record: Mending) -> Key:
        return self.KEY


class Censuses(WorkRecords[Census]):
    table = TableName.LEVELS
    shape = Census
    kind = "census"
    bears_on_checks = True
    KEY = Key("census", "census")

    def key_of(self, record: Census) -> Key:
        return self.KEY
