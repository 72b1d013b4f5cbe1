"""A sliding minute of calls, by which the relay stays under a limit instead of running into it."""

import math

from msgspec import Struct

from crcr.core.clock import is_ahead
from crcr.core.times import MINUTE

# A call reaches GitHub a little after it is booked.
WINDOW = MINUTE + 1


class Pace(Struct, frozen=True):
    name: str
    booked: dict[int, int] = {}  # calls by second, some perhaps in the future

    def used(self, now: float) -> int:
        return sum(self._recent(now).values())

    def next_free(self, limit: int, now: float) -> float:
        """When one more call fits."""
        count = 0
        for second, calls in sorted(self._recent(now).items(), reverse=True):
            count += calls
            if count >= limit:
                return second + WINDOW
        return now

    def with_call(self, at: float, now: float) -> "Pace":
        recent, second = self._recent(now), math.ceil(at)
        return Pace(self.name, recent | {second: recent.get(second, 0) + 1})

    def _recent(self, now: float) -> dict[int, int]:
        # Calls are booked ahead only behind one of this minute, so this means that the clock has gone back.
        if is_ahead(min(self.booked, default=None), now):
            return {}
        return {second: calls for second, calls in self.booked.items() if now < second + WINDOW}
