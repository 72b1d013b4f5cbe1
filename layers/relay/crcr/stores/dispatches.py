"""The Dispatches table: events, pull requests, dispatches, and the App's standing with GitHub."""

from crcr.domain.dispatches import Dispatch, Link, Pause
from crcr.domain.events import Event
from crcr.domain.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.domain.pulls import PullRequest
from crcr.domain.times import DAY
from crcr.ports.queues import QueueName
from crcr.ports.tables import Key
from crcr.stores.records import Records, WorkRecords


class Events(WorkRecords[Event]):
    shape = Event
    kind = "event"
    queue = QueueName.DISPATCH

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

    @staticmethod
    def key(delivery_id: str, repo: str) -> Key:
        return Key(f"dispatch#{delivery_id}", f"repo#{repo.lower()}")

    def key_of(self, record: Dispatch) -> Key:
        return self.key(record.delivery_id, record.repo)

    def _expires_at(self, record: Dispatch) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class PullRequests(WorkRecords[PullRequest]):
    shape = PullRequest
    kind = "pull"
    queue = QueueName.REPORT

    @staticmethod
    def key(number: int) -> Key:
        return Key(f"pull#{number}", "pull")

    def key_of(self, record: PullRequest) -> Key:
        return self.key(record.number)

    def _expires_at(self, record: PullRequest) -> float:
        return self._clock() + RESULT_RETENTION


class Links(Records[Link]):
    shape = Link

    @staticmethod
    def key(repo: str) -> Key:
        return Key("links", repo.lower())

    def key_of(self, record: Link) -> Key:
        return self.key(record.repo)

    def by_repo(self) -> dict[str, Link]:
        """Keyed by the name in lower case."""
        return {link.repo.lower(): link for link in self._all_live(self._table.query("links"))}


class Pauses(Records[Pause]):
    shape = Pause

    @staticmethod
    def key(installation: str) -> Key:
        return Key(f"pause#{installation}", "pause")

    def key_of(self, record: Pause) -> Key:
        return self.key(record.installation)

    def _expires_at(self, record: Pause) -> float:
        return record.until + DAY
