"""Books calls in a pace that all workers share."""

import threading
from collections.abc import Callable
from functools import cached_property

from crcr.core.times import DAY
from crcr.storage.records import Records
from crcr.storage.tables import Key, TableName
from crcr.tasks.pace import Line, Pace


class Paces(Records[Pace]):
    table = TableName.DISPATCHES
    shape = Pace

    @cached_property
    def _lock(self) -> threading.Lock:
        """Threads that take turns do not conflict."""
        return threading.Lock()

    def key_of(self, record: Pace) -> Key:
        return Key(f"pace#{record.name}", "pace")

    def _expires_at(self, record: Pace) -> float:
        return max(record.booked) + DAY

    def used(self, name: str) -> int:
        pace = self.get(self.key_of(Pace(name)))
        return pace.used(self._clock()) if pace else 0

    def book(self, name: str, per_minute: int) -> float:
        """Books one call at the first time that has room, and returns that."""
        at = 0.0

        def booked(pace: Pace, now: float) -> Pace:
            nonlocal at
            at = pace.next_free(per_minute, now)
            return pace.with_call(at, now)

        self._change(name, booked)
        return at

    def book_now(self, name: str, line: Line, held: tuple[str, float] | None, wait_until: float) -> float | None:
        """Books one call if it may go now, and otherwise returns its turn.

        It keeps the turn that it `held`. It takes no place in the line for one that comes after `wait_until`.
        """
        turn: float | None = None

        def booked(pace: Pace, now: float) -> Pace:
            nonlocal turn
            own = held[1] if held and held[0] == line.name else None
            if own and pace.has_turn(line.name, own, now):
                turn = own
            elif pace.has_room(line, now, has_waited=own is not None):
                pace, turn = pace.with_call(now, now), None
            else:
                longer, turn = pace.with_one_waiting(line, now)
                return longer if turn < wait_until else pace
            return pace

        self._change(name, booked)
        return turn

    def _change(self, name: str, change: Callable[[Pace, float], Pace]) -> None:
        with self._lock:
            self.upsert(self.key_of(Pace(name)), lambda stored: change(stored or Pace(name), self._clock()))
