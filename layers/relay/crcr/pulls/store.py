"""In the Dispatches table: pull requests, and the comments on them."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from crcr.comments.model import Comment
from crcr.core.limits import RESULT_RETENTION
from crcr.core.text import digest
from crcr.core.times import sortable
from crcr.dispatch.filters import ChangedFiles
from crcr.pulls.model import PullRequest
from crcr.storage.records import Records, WorkRecords
from crcr.storage.tables import Index, Key
from crcr.webhooks.events import PullSnapshot


class PullRequests(WorkRecords[PullRequest]):
    shape = PullRequest
    kind = "pull"
    bears_on_checks = True
    names_a_repo = True

    @staticmethod
    def key(number: int) -> Key:
        return Key(f"pull#{number}", "pull")

    def key_of(self, record: PullRequest) -> Key:
        return self.key(record.number)

    def _expires_at(self, record: PullRequest) -> float | None:
        """An open one is kept however quiet it is, since a downgrade must still find it."""
        return None if self._listing(record) else self._clock() + RESULT_RETENTION

    def _listing(self, record: PullRequest) -> Key | None:
        if record.snapshot is None or not record.snapshot.is_open:
            return None
        return Key("open-pulls", f"{sortable(record.snapshot.updated_at)}-{record.number:010}")

    def _renamed(self, record: PullRequest, rename: Callable[[str], str]) -> PullRequest:
        return replace(record, head=record.head.renamed(rename))

    def numbered(self, number: int | None) -> PullRequest | None:
        return None if number is None else self.get(self.key(number))

    def open_by_activity(self, cursor: str | None) -> Iterator[tuple[str, int]]:
        """Each one's cursor and number, the most recently active first."""
        items = self._table.query("open-pulls", index=Index.LISTING, below=cursor, descending=True, page_size=50)
        return ((item.listing.sort, int(item.listing.sort.partition("-")[2])) for item in items if item.listing)


class Comments(WorkRecords[Comment]):
    shape = Comment
    kind = "comment"

    def key_of(self, record: Comment) -> Key:
        return Key(f"comments#{record.pr_number}", record.topic)

    def _expires_at(self, record: Comment) -> float:
        return self._clock() + 4 * RESULT_RETENTION


class ChangedFileLists(Records[ChangedFiles]):
    shape = ChangedFiles

    def key_of(self, record: ChangedFiles) -> Key:
        return Key(f"files#{record.pr_number}", digest(record.head_sha, record.base_ref))

    def _expires_at(self, record: ChangedFiles) -> float:
        return self._clock() + RESULT_RETENTION

    def of(self, number: int, pull: PullSnapshot) -> ChangedFiles | None:
        return self.get(self.key_of(ChangedFiles(number, pull.head_sha, pull.base_ref, None)))
