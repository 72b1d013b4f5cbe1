"""The last good configuration, and the state of each file's sync."""

from crcr.config.allowlist import Backend
from crcr.config.model import Configuration, Rules, SyncStatus
from crcr.core.clock import is_recent
from crcr.core.errors import NotLoaded
from crcr.storage.records import Records
from crcr.storage.renames import Names
from crcr.storage.session import Storage
from crcr.storage.tables import Address, Item, Key, TableName
from crcr.tasks.store import TaskStore

# Keeps the busy paths off the one item that holds the configuration.
CACHE_SECONDS = 5


class Configurations(TaskStore[Configuration]):
    table = TableName.LEVELS
    shape = Configuration
    kind = "configuration"
    bears_on_checks = True
    KEY = Key("configuration", "last-good")

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        self._cached: tuple[float, int, Rules | None] = (0, 0, None)

    def key_of(self, record: Configuration) -> Key:
        return self.KEY

    def _put(self, record: Configuration, old: Item | None) -> Item:
        item = super()._put(record, old)
        self._cached = 0, 0, None
        return item

    def current(self) -> Rules:
        now, (_, version, rules) = self._clock(), self._cached
        item = self._item(self.KEY)
        if item is None or item.version != version or rules is None:
            good = self._live(item)
            if item is None or good is None or (rules := good.rules()) is None:
                raise NotLoaded("the configuration has not been loaded yet; /health says why")
            version = item.version
        self._cached = now, version, rules
        return rules

    def recent(self) -> Rules:
        return self._unexpired() or self.current()

    def addresses_for_recent(self) -> list[Address]:
        return [] if self._unexpired() else [self.address(self.KEY)]

    def _unexpired(self) -> Rules | None:
        read_at, _, rules = self._cached
        return rules if is_recent(read_at, CACHE_SECONDS, self._clock()) else None

    def names(self) -> Names:
        try:
            return self.recent().names
        except NotLoaded:
            return Names()

    def subscriber(self, repo: str, event_type: str) -> Backend | None:
        """The repo's entry. It comes from the cache only if it lets the event through, so no refusal is stale."""
        backend = self.recent().find(repo)
        return backend if backend and backend.subscribes_to(event_type) else self.current().find(repo)


class SyncStatuses(Records[SyncStatus]):
    table = TableName.LEVELS
    shape = SyncStatus

    @staticmethod
    def key(name: str) -> Key:
        return Key("sync", name)

    def key_of(self, record: SyncStatus) -> Key:
        return self.key(record.name)
