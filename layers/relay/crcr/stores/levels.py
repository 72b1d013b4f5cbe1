"""The Levels table: the last good configuration, and the sweeper's signs of life."""

from crcr.domain.allowlist import Allowlist, Backend
from crcr.domain.configuration import GoodAllowlist, Heartbeat, SyncStatus
from crcr.domain.errors import Unavailable
from crcr.ports.platform import Clock
from crcr.ports.tables import Key, Table
from crcr.stores.records import Records

# Keeps the busy paths off the one item that holds the allowlist.
CACHE_SECONDS = 5


class Allowlists(Records[GoodAllowlist]):
    shape = GoodAllowlist
    KEY = Key("config", "allowlist")

    def __init__(self, table: Table, clock: Clock) -> None:
        super().__init__(table, clock)
        self._cached: tuple[float, int, GoodAllowlist | None] = (0, 0, None)

    def key_of(self, record: GoodAllowlist) -> Key:
        return self.KEY

    def save(self, record: GoodAllowlist) -> None:
        super().save(record)
        self._cached = 0, 0, None

    def last_good(self) -> GoodAllowlist | None:
        now, (_, version, good) = self._clock(), self._cached
        item = self._table.get(self.KEY)
        if item is None or item.version != version:
            good = self._live(item)
        self._cached = now, item.version if item else 0, good
        return good

    def current(self) -> Allowlist:
        if (good := self.last_good()) is None:
            raise Unavailable("no allowlist has been loaded yet; /health says why")
        return good.allowlist

    def subscriber(self, repo: str, event_type: str) -> Backend | None:
        """The repo's entry. It comes from the cache only if it lets the event through, so no refusal is stale."""
        read_at, _, good = self._cached
        backend = good.allowlist.find(repo) if good and self._clock() < read_at + CACHE_SECONDS else None
        return backend if backend and backend.subscribes_to(event_type) else self.current().find(repo)


class SyncStatuses(Records[SyncStatus]):
    shape = SyncStatus

    @staticmethod
    def key(name: str) -> Key:
        return Key("sync", name)

    def key_of(self, record: SyncStatus) -> Key:
        return self.key(record.name)


class Heartbeats(Records[Heartbeat]):
    shape = Heartbeat

    @staticmethod
    def key(name: str) -> Key:
        return Key("heartbeat", name)

    def key_of(self, record: Heartbeat) -> Key:
        return self.key(record.name)
