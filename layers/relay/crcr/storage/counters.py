"""Counters that all functions share."""

import threading

from crcr.storage.session import Storage
from crcr.storage.tables import Key, TableName

# Far from its limit, a process writes a count only once for this many.
BATCH = 10
MOST_REMEMBERED = 10_000


class LimitCounters:
    """Counts towards limits. Each process may be up to a batch behind, so nobody is ever refused too early."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self._counts: dict[Key, tuple[int, int]] = {}  # the total as last written, and what has come since

    def add(self, key: Key, amount: int, *, limit: int, expires_at: float) -> int:
        """Returns the count."""
        with self._lock:
            if len(self._counts) > MOST_REMEMBERED:
                self._counts.clear()
            can_wait = self.is_far_from(key, limit)
            total, unwritten = self._counts.pop(key, (0, 0))
            unwritten += amount
            if can_wait and unwritten < BATCH:
                self._counts[key] = total, unwritten
                return total + unwritten
        total = self._storage.table(TableName.JOBS).add(key, unwritten, int(expires_at))
        with self._lock:
            known, unwritten = self._counts.get(key, (0, 0))
            self._counts[key] = max(known, total), unwritten
        return total

    def is_far_from(self, key: Key, limit: int) -> bool:
        """As far as this process knows."""
        return sum(self._counts.get(key, (limit,))) < limit / 2


class Rations:
    """Counts what strangers can make the relay ask of GitHub, so that they cannot spend the App's quota for long."""

    PERIOD = 600

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def count(self, kind: str, name: str, amount: int) -> int:
        now = self._storage.clock()
        key = Key(f"{kind}#{name.lower()}#{int(now // self.PERIOD)}", "count")
        return self._storage.table(TableName.LEVELS).add(key, amount, int(now + self.PERIOD))
