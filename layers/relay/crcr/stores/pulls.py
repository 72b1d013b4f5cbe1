"""In the Dispatches table: pull requests, and the comments on them."""

from collections.abc import Iterator

from crcr.domain.comments import Comment
from crcr.domain.limits import RESULT_RETENTION
from crcr.domain.pulls import PullRequest
from crcr.domain.times import sortable
from crcr.ports.tables import Index, Key
from crcr.stores.records import WorkRecords


class PullRequests(WorkRecords[PullRequest]):
    shape = PullRequest
    kind = "pull"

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
