"""The history, which never expires."""

import heapq
from collections.abc import Iterator

import msgspec

from crcr.core.errors import Unreadable
from crcr.core.log import logger
from crcr.core.text import digest
from crcr.core.times import sortable
from crcr.history.model import ALL_REPOS, Change
from crcr.storage.records import Records
from crcr.storage.renames import Names
from crcr.storage.tables import Index, Item, Key, TableName


class History(Records[Change]):
    """A change's key comes from its content, so adding it twice changes nothing."""

    table = TableName.LEVELS
    shape = Change
    names_a_repo = True

    def place_of(self, change: Change) -> str:
        stored = msgspec.json.encode(self._translated(change, Names.filed))
        return f"{sortable(change.act.at)}-{digest(stored.decode())}"

    def key_of(self, record: Change) -> Key:
        return Key(f"history#{self._filed(record.repo)}", self.place_of(record))

    def _listing(self, record: Change) -> Key:
        return Key("history", self.place_of(record))

    def _live(self, item: Item | None) -> Change | None:
        try:
            return super()._live(item)
        except Unreadable as error:
            # It stays stored, and must not hide the changes around it.
            logger.warning("Left a change out of the history", error=str(error))
            return None

    def knows(self, repo: str) -> bool:
        return any(self._table.query(f"history#{self._filed(repo)}", page_size=1))

    def newest_first(self, repo: str | None, cursor: str | None = None) -> Iterator[Change]:
        """Of every repo, or of one together with the changes made to all."""
        if repo is None:
            return self._all_live(self._table.query("history", index=Index.LISTING, below=cursor, descending=True))
        streams = (
            self._all_live(self._table.query(f"history#{name}", below=cursor, descending=True))
            for name in dict.fromkeys((self._filed(repo), ALL_REPOS))
        )
        return heapq.merge(*streams, key=self.place_of, reverse=True)
