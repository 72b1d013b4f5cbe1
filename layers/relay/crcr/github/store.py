"""In the Dispatches table: the App's standing with GitHub."""

import threading
from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from crcr.core.times import DAY
from crcr.diagnostics.inspections import Inspection
from crcr.dispatch.model import Link, Refusal
from crcr.github.budget import Budget
from crcr.storage.records import OnePerRepo, Records
from crcr.storage.tables import Key
from crcr.tasks.pace import Pace


class Links(OnePerRepo[Link]):
    shape = Link
    partition = "links"

    def note_reached(self, repo: str) -> None:
        self.update(self.key(repo), lambda link: Link(link.repo, link.installation_id))

    def note_unreachable(self, repo: str, cause: str) -> float:
        """Returns since when it has been so."""
        now = self._clock()

        def note(link: Link | None) -> Link:
            link = link or Link(repo)
            return replace(link, cause=cause, unreachable_since=min(link.unreachable_since or now, now))

        return self.upsert(self.key(repo), note).unreachable_since or now


class Inspections(OnePerRepo[Inspection]):
    shape = Inspection
    partition = "inspections"

    def _expires_at(self, record: Inspection) -> float:
        return record.at + 30 * DAY


class Pauses(Records[Budget]):
    """They do not expire: the count of freed gates lasts as long as a downgrade."""

    shape = Budget

    @staticmethod
    def key(installation: str) -> Key:
        return Key(f"pause#{installation}", "pause")

    def key_of(self, record: Budget) -> Key:
        return self.key(record.installation)

    def of(self, installation: str) -> Budget:
        return self.get(self.key(installation)) or Budget.unused(installation)

    def change(self, installation: str, change: Callable[[Budget], Budget]) -> Budget:
        return self.upsert(self.key(installation), lambda stored: change(stored or Budget.unused(installation)))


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

    @cached_property
    def _turn(self) -> threading.Lock:
        """Threads that take turns do not conflict."""
        return threading.Lock()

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
