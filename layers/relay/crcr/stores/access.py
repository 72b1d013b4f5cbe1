"""In the Dispatches table: the App's standing with GitHub."""

import threading

from crcr.domain.dispatches import Link, Pause, Refusal
from crcr.domain.pace import Pace
from crcr.domain.times import DAY
from crcr.ports.platform import Clock
from crcr.ports.tables import Key, Table
from crcr.stores.records import Records


class Links(Records[Link]):
    shape = Link

    @staticmethod
    def key(repo: str) -> Key:
        return Key("links", repo.lower())

    def key_of(self, record: Link) -> Key:
        return self.key(record.repo)

    def by_repo(self) -> dict[str, Link]:
        """Keyed by the name in lower case."""
        return {link.repo.lower(): link for link in self._all_live(self._table.query("links"))}


class Pauses(Records[Pause]):
    shape = Pause

    @staticmethod
    def key(installation: str) -> Key:
        return Key(f"pause#{installation}", "pause")

    def key_of(self, record: Pause) -> Key:
        return self.key(record.installation)

    def _expires_at(self, record: Pause) -> float:
        return record.until + DAY


class Refusals(Records[Refusal]):
    shape = Refusal

    def key_of(self, record: Refusal) -> Key:
        return Key("refusals", record.what)

    def clear(self, what: str) -> None:
        mended = Refusal(what, None)
        self.update(self.key_of(mended), lambda _: mended)

    def standing(self) -> dict[str, str]:
        return {each.what: each.cause for each in self._all_live(self._table.query("refusals")) if each.cause}


class Paces(Records[Pace]):
    shape = Pace

    def __init__(self, table: Table, clock: Clock) -> None:
        super().__init__(table, clock)
        # Threads that take turns do not conflict.
        self._turn = threading.Lock()

    def key_of(self, record: Pace) -> Key:
        return Key(f"pace#{record.name}", "pace")

    def _expires_at(self, record: Pace) -> float:
        return max(record.booked) + DAY

    def used(self, name: str) -> int:
        pace = self.get(self.key_of(Pace(name)))
        return pace.used(self._clock()) if pace else 0

    def book(self, name: str, per_minute: int, *, ahead: bool) -> float:
        """Returns when there is room for one more call. Room in the future is booked only if `ahead`."""
        at = 0.0

        def booked(stored: Pace | None) -> Pace:
            nonlocal at
            pace, now = stored or Pace(name), self._clock()
            at = pace.next_free(per_minute, now)
            return pace.with_call(at, now) if ahead or at <= now else pace

        with self._turn:
            self.upsert(self.key_of(Pace(name)), booked)
        return at
