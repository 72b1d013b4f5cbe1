"""In the Jobs table: what has been sent to each row of PyTorch's HUD."""

from crcr.domain.hud import RowLog
from crcr.domain.limits import DISPATCH_RETENTION
from crcr.ports.tables import Key
from crcr.stores.records import Records


class RowLogs(Records[RowLog]):
    shape = RowLog

    def key_of(self, record: RowLog) -> Key:
        return Key(f"hud-row#{record.row}", "log")

    def _expires_at(self, record: RowLog) -> float:
        return self._clock() + DISPATCH_RETENTION
