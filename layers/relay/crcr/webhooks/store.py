"""Stored webhooks, those that did not arrive, and how far GitHub's log of them has been read."""

from crcr.core.limits import DISPATCH_RETENTION
from crcr.storage.records import Records
from crcr.storage.tables import Key, TableName
from crcr.tasks.queues import QueueName
from crcr.tasks.store import TaskStore
from crcr.webhooks.clicks import Click
from crcr.webhooks.events import Event
from crcr.webhooks.missed import LogReading, MissedWebhook


class MissedWebhooks(TaskStore[MissedWebhook]):
    table = TableName.DISPATCHES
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
    table = TableName.DISPATCHES
    shape = LogReading
    KEY = Key("delivery-log", "reading")

    def key_of(self, record: LogReading) -> Key:
        return self.KEY


class Events(TaskStore[Event]):
    table = TableName.DISPATCHES
    shape = Event
    kind = "event"
    bears_on_checks = True
    queue = QueueName.DISPATCH
    due_shards = 4

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"event#{delivery_id}", "event")

    def key_of(self, record: Event) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: Event) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class Clicks(TaskStore[Click]):
    table = TableName.DISPATCHES
    shape = Click
    kind = "click"
    bears_on_checks = True

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"click#{delivery_id}", "click")

    def key_of(self, record: Click) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: Click) -> float:
        return record.received_at + DISPATCH_RETENTION
