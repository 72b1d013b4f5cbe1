"""In the Dispatches table: events, and their dispatches."""

from crcr.core.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.core.times import WEEK
from crcr.dispatch.model import Dispatch, LastDispatch
from crcr.repos.model import AccessChange
from crcr.storage.records import Records, WorkRecords
from crcr.storage.tables import Key
from crcr.tasks.queues import QueueName
from crcr.webhooks.clicks import Click, Rerun
from crcr.webhooks.events import Event


class Events(WorkRecords[Event]):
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


class Dispatches(WorkRecords[Dispatch]):
    shape = Dispatch
    kind = "dispatch"
    bears_on_checks = True
    calls_a_backend = True
    queue = QueueName.DISPATCH
    due_shards = 4
    names_a_repo = True

    def key(self, delivery_id: str, repo: str) -> Key:
        return Key(f"dispatch#{delivery_id}", f"repo#{self._filed(repo)}")

    def of_event(self, delivery_id: str) -> dict[str, Dispatch]:
        """By the repo's name in lower case."""
        items = self._table.query(f"dispatch#{delivery_id}", page_size=2_000)
        return {dispatch.repo.lower(): dispatch for dispatch in self._all_live(items)}

    def key_of(self, record: Dispatch) -> Key:
        return self.key(record.delivery_id, record.repo)

    def _expires_at(self, record: Dispatch) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class LastDispatches(Records[LastDispatch]):
    shape = LastDispatch
    names_a_repo = True

    def key_of(self, record: LastDispatch) -> Key:
        return Key(f"sent#{record.head_sha}", f"repo#{self._filed(record.repo)}")

    def _expires_at(self, record: LastDispatch) -> float:
        return self._clock() + RESULT_RETENTION

    def next_time(self, head_sha: str, repo: str, now: float) -> float:
        """It is `now` unless the clock has gone back."""
        first = LastDispatch(head_sha, repo, now)
        if self.create(first):
            return now

        def after(last: LastDispatch | None) -> LastDispatch:
            return LastDispatch(head_sha, repo, last.at + 0.001) if last and last.at > now else first

        return self.upsert(self.key_of(first), after).at


class Clicks(WorkRecords[Click]):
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


class Reruns(WorkRecords[Rerun]):
    shape = Rerun
    kind = "rerun"
    bears_on_checks = True
    calls_a_backend = True
    names_a_repo = True

    def key_of(self, record: Rerun) -> Key:
        return Key(f"click#{record.delivery_id}", f"repo#{self._filed(record.repo)}#{record.run_id}")

    def _expires_at(self, record: Rerun) -> float:
        return self._clock() + DISPATCH_RETENTION


class AccessChanges(WorkRecords[AccessChange]):
    shape = AccessChange
    kind = "access_change"

    @staticmethod
    def key(delivery_id: str) -> Key:
        return Key(f"access#{delivery_id}", "access")

    def key_of(self, record: AccessChange) -> Key:
        return self.key(record.delivery_id)

    def _expires_at(self, record: AccessChange) -> float:
        return self._clock() + WEEK
