"""Dispatches, and the changed files that path filters go by."""

from crcr.core.limits import DISPATCH_RETENTION, RESULT_RETENTION
from crcr.core.repo_names import RepoKey, repo_key
from crcr.core.text import digest
from crcr.dispatch.filters import ChangedFiles
from crcr.dispatch.model import Dispatch, LastDispatch
from crcr.storage.records import Records
from crcr.storage.tables import Key, TableName
from crcr.tasks.queues import QueueName
from crcr.tasks.store import TaskStore
from crcr.webhooks.events import PullSnapshot


class Dispatches(TaskStore[Dispatch]):
    table = TableName.DISPATCHES
    shape = Dispatch
    kind = "dispatch"
    bears_on_checks = True
    calls_a_backend = True
    queue = QueueName.DISPATCH
    due_shards = 4
    names_a_repo = True

    def key(self, delivery_id: str, repo: str) -> Key:
        return Key(f"dispatch#{delivery_id}", f"repo#{self._filed(repo)}")

    def of_event(self, delivery_id: str) -> dict[RepoKey, Dispatch]:
        items = self._table.query(f"dispatch#{delivery_id}", page_size=2_000)
        return {repo_key(dispatch.repo): dispatch for dispatch in self._all_live(items)}

    def key_of(self, record: Dispatch) -> Key:
        return self.key(record.delivery_id, record.repo)

    def _expires_at(self, record: Dispatch) -> float:
        return record.subject.received_at + DISPATCH_RETENTION


class LastDispatches(Records[LastDispatch]):
    table = TableName.DISPATCHES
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


class ChangedFileLists(Records[ChangedFiles]):
    table = TableName.DISPATCHES
    shape = ChangedFiles

    def key_of(self, record: ChangedFiles) -> Key:
        return Key(f"files#{record.pr_number}", digest(record.head_sha, record.base_ref))

    def _expires_at(self, record: ChangedFiles) -> float:
        return self._clock() + RESULT_RETENTION

    def of(self, number: int, pull: PullSnapshot) -> ChangedFiles | None:
        return self.get(self.key_of(ChangedFiles(number, pull.head_sha, pull.base_ref, None)))
