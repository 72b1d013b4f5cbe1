"""A sliding minute of calls, by which the relay stays under a limit instead of running into it."""

import math
from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.clock import is_ahead
from crcr.core.times import MINUTE

# A call reaches GitHub a little after it is booked.
WINDOW = MINUTE + 1
# And one that has waited is booked a little after its turn.
SLIP = 3

Calls = dict[int, int]  # by second


class Line(Struct, frozen=True):
    """The calls of one priority that wait for room."""

    name: str
    limit: int  # for all calls of the minute
    keeps_order: bool  # a new call goes behind those that wait


class Pace(Struct, frozen=True, omit_defaults=True):
    name: str
    booked: Calls = {}  # some perhaps in the future
    # The end of each line of calls that wait for room. Each is given its own time, so that it wakes only once.
    lines: dict[str, Calls] = {}

    def used(self, now: float) -> int:
        return sum(self._recent(now).values())

    def next_free(self, limit: int, now: float) -> float:
        """When one more call fits."""
        return _next_free(self._recent(now), limit, now)

    def with_call(self, at: float, now: float) -> "Pace":
        recent, second = self._recent(now), math.ceil(at)
        lines = {line: calls for line, calls in self.lines.items() if now < max(calls) and not self._is_ahead(now)}
        return Pace(self.name, recent | {second: recent.get(second, 0) + 1}, lines)

    def with_one_waiting(self, line: Line, now: float) -> tuple["Pace", float]:
        """Also says when its turn comes. That books nothing: a more urgent call may have taken the room by then."""
        waiting = Counter({second: calls for second, calls in self.lines.get(line.name, {}).items() if second > now})
        turn = _next_free(waiting + Counter(self._recent(now)), line.limit, now)
        waiting[math.ceil(turn) + SLIP] += 1
        end = {second: calls for second, calls in waiting.items() if second >= turn - WINDOW}
        return replace(self, lines=self.lines | {line.name: end}), turn

    def has_turn(self, line: str, at: float, now: float) -> bool:
        return now < at <= max(self.lines.get(line, ()), default=0) and not self._is_ahead(now)

    def has_room(self, line: Line, now: float, *, has_waited: bool) -> bool:
        is_behind = line.keeps_order and not has_waited and self.has_turn(line.name, now + SLIP, now)
        # Those ahead may no longer need their turns, and room that they leave idle is anybody's.
        return self.used(now) < (line.limit / 2 if is_behind else line.limit)

    def _recent(self, now: float) -> Calls:
        return {} if self._is_ahead(now) else {at: calls for at, calls in self.booked.items() if now < at + WINDOW}

    def _is_ahead(self, now: float) -> bool:
        """Calls are booked ahead only behind one of this minute, so this means that the clock has gone back."""
        return is_ahead(min(self.booked, default=None), now)


def _next_free(calls: Calls, limit: int, now: float) -> float:
    count = 0
    for second in sorted(calls, reverse=True):
        count += calls[second]
        if count >= limit:
            return second + WINDOW
    return now
