"""In the Jobs table: what has been sent to each row of PyTorch's HUD."""

from crcr.core.limits import DISPATCH_RETENTION
from crcr.hud.rows import RowLog
from crcr.storage.records import Records
from crcr.storage.tables import Key


class RowLogs(Records[RowLog]):
    shape = RowLog

    def key_of(self, record: RowLog) -> Key:
        return Key(f"hud-row#{record.row}", "log")

    def _expires_at(self, record: RowLog) -> float:
        return self._clock() + DISPATCH_RETENTION
