"""In the Dispatches table: events, and their dispatches."""

from crcr.domain.clicks import Click, Rerun
from crcr.domain.dispatches import Dispatch
from crcr.domain.events import Event
from crcr.domain.limits import DISPATCH_RETENTION
from crcr.ports.queues import QueueName
from crcr.ports.tables import Key
from crcr.stores.records import WorkRecords


class Events(WorkRecords[Event]):
    shape = Event
    kind = "event"
    queue = QueueName.DISPATCH
    due_shards = 4

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"event#{delivery_id}", "event")

    def key_of(self, record: Event) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: Event) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class Dispatches(WorkRecords[Dispatch]):
    shape = Dispatch
    kind = "dispatch"
    queue = QueueName.DISPATCH
    due_shards = 4

    @staticmethod
    def key(delivery_id: str, repo: str) -> Key:
        return Key(f"dispatch#{delivery_id}", f"repo#{repo.lower()}")

    def key_of(self, record: Dispatch) -> Key:
        return self.key(record.delivery_id, record.repo)

    def _expires_at(self, record: Dispatch) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class Clicks(WorkRecords[Click]):
    shape = Click
    kind = "click"

    def key_of(self, record: Click) -> Key:
        return Key(f"click#{record.delivery_id}", "click")

    def _expires_at(self, record: Click) -> float:
        return record.received_at + DISPATCH_RETENTION


class Reruns(WorkRecords[Rerun]):
    shape = Rerun
    kind = "rerun"

    def key_of(self, record: Rerun) -> Key:
        return Key(f"click#{record.delivery_id}", f"repo#{record.repo.lower()}#{record.run_id}")

    def _expires_at(self, record: Rerun) -> float:
        return self._clock() + DISPATCH_RETENTION
