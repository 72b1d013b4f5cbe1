"""What has been sent to each row of PyTorch's HUD, and what has yet to be."""

from crcr.core.limits import DISPATCH_RETENTION
from crcr.core.text import digest
from crcr.hud.rows import Forward, RowLog
from crcr.storage.records import Records
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class RowLogs(Records[RowLog]):
    table = TableName.JOBS
    shape = RowLog

    def key_of(self, record: RowLog) -> Key:
        return Key(f"hud-row#{record.row}", "log")

    def _expires_at(self, record: RowLog) -> float:
        return self._clock() + DISPATCH_RETENTION


class Forwards(TaskStore[Forward]):
    table = TableName.JOBS
    shape = Forward
    kind = "forward"
    names_a_repo = True

    def key_of(self, record: Forward) -> Key:
        return Key(f"forward#{digest(*record.job_key)}", "forward#hud")

    def _expires_at(self, record: Forward) -> float:
        return self._clock() + DISPATCH_RETENTION
