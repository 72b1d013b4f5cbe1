"""Pull requests, by number and by commit."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.limits import RESULT_RETENTION
from crcr.core.times import sortable
from crcr.pulls.model import PullRequest
from crcr.storage.records import Records
from crcr.storage.tables import Index, Key, TableName
from crcr.tasks.store import TaskStore


class PullRequests(TaskStore[PullRequest]):
    table = TableName.DISPATCHES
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


class _SharedHead(Struct, frozen=True):
    pr_numbers: tuple[int, ...] = ()


class SharedHeads(Records[_SharedHead]):
    """Reads the one field of a commit's gate that the checks need too. Only the gate writes the record."""

    table = TableName.JOBS
    shape = _SharedHead

    @staticmethod
    def key(head_sha: str) -> Key:
        return Key(f"commit#{head_sha}", "gate")

    def numbers_at(self, head_sha: str) -> tuple[int, ...]:
        """The pull requests that have had it as their head while there was a gate."""
        return (self.get(self.key(head_sha)) or _SharedHead()).pr_numbers
