"""Deletes what has expired, without taking the clock's word for it."""

from collections.abc import Callable

from msgspec import Struct

from crcr.core.clock import Clock
from crcr.core.times import DAY, MINUTE
from crcr.storage.records import Records
from crcr.storage.session import Storage
from crcr.storage.tables import Key, TableName
from crcr_cli.embedded.sqlite import Database


class _Watch(Struct, frozen=True):
    """The clock's lowest reading in each day that the server runs. It is stored, so that restarts add up."""

    lowest: float
    seconds: float = 0
    day_before: float = 0

    def after(self, seconds: float, now: float) -> "_Watch":
        lowest, seconds = min(self.lowest, now), self.seconds + seconds
        return _Watch(now, 0, lowest) if seconds >= DAY else _Watch(lowest, seconds, min(self.day_before, now))


class _Watches(Records[_Watch]):
    table = TableName.LEVELS
    shape = _Watch
    KEY = Key("purge", "clock")

    def key_of(self, record: _Watch) -> Key:
        return self.KEY


class Purge:
    """An item goes once the clock has been past its expiry for a whole day of running. Reads hide it meanwhile."""

    def __init__(self, database: Database, clock: Clock, monotonic: Callable[[], float]) -> None:
        self._database = database
        self._watches = _Watches(Storage(database, clock))
        self._clock = clock
        self._monotonic = monotonic
        self._noted_at = monotonic()

    def __call__(self) -> None:
        now, running = self._clock(), self._monotonic()
        watch = self._watches.get(self._watches.KEY) or _Watch(now)
        if running >= self._noted_at + MINUTE or now < watch.lowest:
            watch = watch.after(running - self._noted_at, now)
            self._watches.save(watch)
            self._noted_at = running
        self._database.purge_expired(watch.day_before)
