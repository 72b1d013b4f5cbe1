"""In the Dispatches table: webhooks that did not arrive, and how far GitHub's log of them has been read."""

from crcr.core.limits import DISPATCH_RETENTION
from crcr.storage.records import Records, WorkRecords
from crcr.storage.tables import Key
from crcr.webhooks.missed import LogReading, MissedWebhook


class MissedWebhooks(WorkRecords[MissedWebhook]):
    shape = MissedWebhook
    kind = "missed_webhook"

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"missed#{delivery_id}", "missed#webhooks")

    def key_of(self, record: MissedWebhook) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: MissedWebhook) -> float:
        return record.first_sent_at + DISPATCH_RETENTION


class LogReadings(Records[LogReading]):
    shape = LogReading
    KEY = Key("delivery-log", "reading")

    def key_of(self, record: LogReading) -> Key:
        return self.KEY
