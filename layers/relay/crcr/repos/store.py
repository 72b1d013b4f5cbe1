"""The webhooks that change what the App can reach."""

from crcr.core.times import WEEK
from crcr.repos.model import AccessChange
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class AccessChanges(TaskStore[AccessChange]):
    table = TableName.DISPATCHES
    shape = AccessChange
    kind = "access_change"

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"access#{delivery_id}", "access")

    def key_of(self, record: AccessChange) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: AccessChange) -> float:
        return self._clock() + WEEK
