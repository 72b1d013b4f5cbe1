"""Each pull request's comments, by topic."""

from crcr.comments.model import Comment
from crcr.core.limits import RESULT_RETENTION
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class Comments(TaskStore[Comment]):
    table = TableName.DISPATCHES
    shape = Comment
    kind = "comment"

    def key_of(self, record: Comment) -> Key:
        return Key(f"comments#{record.pr_number}", record.topic)

    def _expires_at(self, record: Comment) -> float:
        return self._clock() + 4 * RESULT_RETENTION
