"""In the Levels table: the history and the incidents. Neither expires."""

import heapq
from collections.abc import Iterator

import msgspec

from crcr.core.text import digest
from crcr.core.times import sortable
from crcr.history.model import ALL_REPOS, Change
from crcr.levels.incidents import Incident
from crcr.storage.records import Records, WorkRecords
from crcr.storage.renames import Names
from crcr.storage.tables import Index, Key


class History(Records[Change]):
    """A change's key comes from its content, so adding it twice changes nothing."""

    shape = Change
    names_a_repo = True

    def place_of(self, change: Change) -> str:
        stored = msgspec.json.encode(self._translated(change, Names.filed))
        return f"{sortable(change.act.at)}-{digest(stored.decode())}"

    def key_of(self, record: Change) -> Key:
        return Key(f"history#{self._filed(record.repo)}", self.place_of(record))

    def _listing(self, record: Change) -> Key:
        return Key("history", self.place_of(record))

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


class Incidents(WorkRecords[Incident]):
    shape = Incident
    kind = "incident"

    @staticmethod
    def key(incident_id: str) -> Key:
        return Key("incidents", incident_id)

    def key_of(self, record: Incident) -> Key:
        return self.key(record.id)

    def all(self) -> list[Incident]:
        """Newest first."""
        return sorted(self._all_live(self._table.query("incidents")), key=lambda incident: -incident.since)

    def periods(self) -> tuple[tuple[float, float], ...]:
        return tuple((incident.since, incident.until) for incident in self.all() if not incident.withdrawn)
