"""In the Levels table: the last good configuration, the work that follows from it, and signs of life."""

from crcr.app.platform import Clock
from crcr.config.allowlist import Backend
from crcr.config.model import Configuration, Heartbeat, Rules, SyncStatus
from crcr.core.clock import is_recent
from crcr.core.errors import NotLoaded
from crcr.resync.model import Census, Mending
from crcr.storage.records import Records, WorkRecords
from crcr.storage.renames import Names
from crcr.storage.tables import Key, Table

# Keeps the busy paths off the one item that holds the configuration.
CACHE_SECONDS = 5


class Configurations(WorkRecords[Configuration]):
    shape = Configuration
    kind = "configuration"
    bears_on_checks = True
    KEY = Key("configuration", "last-good")

    def __init__(self, table: Table, clock: Clock) -> None:
        super().__init__(table, clock)
        self._cached: tuple[float, int, Rules | None] = (0, 0, None)

    def key_of(self, record: Configuration) -> Key:
        return self.KEY

    def _put(self, record: Configuration, version: int, kept_until: int | None = None) -> None:
        super()._put(record, version, kept_until)
        self._cached = 0, 0, None

    def current(self) -> Rules:
        now, (_, version, rules) = self._clock(), self._cached
        item = self._table.get(self.KEY)
        if item is None or item.version != version or rules is None:
            good = self._live(item)
            if item is None or good is None or (rules := good.rules()) is None:
                raise NotLoaded("the configuration has not been loaded yet; /health says why")
            version = item.version
        self._cached = now, version, rules
        return rules

    def recent(self) -> Rules:
        read_at, _, rules = self._cached
        return rules if rules and is_recent(read_at, CACHE_SECONDS, self._clock()) else self.current()

    def names(self) -> Names:
        try:
            return self.recent().names
        except NotLoaded:
            return Names()

    def subscriber(self, repo: str, event_type: str) -> Backend | None:
        """The repo's entry. It comes from the cache only if it lets the event through, so no refusal is stale."""
        backend = self.recent().find(repo)
        return backend if backend and backend.subscribes_to(event_type) else self.current().find(repo)


class Mendings(WorkRecords[Mending]):
    shape = Mending
    kind = "mending"
    bears_on_checks = True
    KEY = Key("mending", "mending")

    def key_of(self, record: Mending) -> Key:
        return self.KEY


class Censuses(WorkRecords[Census]):
    shape = Census
    kind = "census"
    bears_on_checks = True
    KEY = Key("census", "census")

    def key_of(self, record: Census) -> Key:
        return self.KEY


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


class Rations:
    """Counts what strangers can make the relay ask of GitHub, so that they cannot spend the App's quota for long."""

    PERIOD = 600

    def __init__(self, table: Table, clock: Clock, kind: str) -> None:
        self._table = table
        self._clock = clock
        self._kind = kind

    def count(self, name: str, amount: int) -> int:
        now = self._clock()
        key = Key(f"{self._kind}#{name.lower()}#{int(now // self.PERIOD)}", "count")
        return self._table.add(key, amount, int(now + self.PERIOD))
