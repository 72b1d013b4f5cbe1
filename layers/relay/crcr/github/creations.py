"""The checks and comments made in the last hour.

GitHub limits new content, tells nobody how much is left, and does not say whether check runs count. So the relay
takes it that they do, until GitHub has taken more than the limit in one hour.
"""

import math

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.times import DAY, HOUR, MINUTE

SLOT = 10
SHARE_FOR_GATES = 0.2
# The limit is tried only this long before room comes back anyway, so that a refusal keeps no gate waiting.
TRIAL = 30
# Keeps a long backlog from being looked at again for each slot.
SHORTEST_WAIT = 2 * MINUTE
# A limit on the minute is over sooner.
LONG_PAUSE = 1.5 * MINUTE


class Creations(Struct, frozen=True, omit_defaults=True):
    slots: dict[int, int] = {}  # by the time at which each ends
    exceeded: int | None = None  # a limit that GitHub has let the relay pass
    enforced: int | None = None  # a limit at which it has refused

    def is_counted(self, limit: int) -> bool:
        return limit not in (0, self.exceeded)

    def full_until(self, limit: int, now: float) -> float | None:
        """When to try again, if what is left is for gates."""
        recent = self._recent(now)
        if not self.is_counted(limit) or sum(recent.values()) < limit * (1 - SHARE_FOR_GATES):
            return None
        may_try = self.enforced != limit
        if may_try and self._can_be_tried(limit, recent, now):
            return None
        count, soonest = sum(recent.values()), now + SHORTEST_WAIT
        for end in sorted(recent):
            count -= recent[end]
            if may_try and end + HOUR - TRIAL >= soonest:
                return end + HOUR - TRIAL
            if count < limit * (1 - SHARE_FOR_GATES):
                break
        return max(end + HOUR, soonest)

    def with_one_more(self, limit: int, now: float) -> "Creations":
        if not self.is_counted(limit):
            return self
        if sum(count for end, count in self._recent(now).items() if now < end - SLOT + HOUR) >= limit:
            return Creations(exceeded=limit)
        end = math.ceil(now / SLOT) * SLOT
        # Those that look very old stay for a while: the clock may be ahead, and come back.
        kept = [(at, count) for at, count in self.slots.items() if -MINUTE < now - at < HOUR or now - at > DAY]
        slots = dict(kept[-int(HOUR / SLOT) :])
        return replace(self, slots=slots | {end: slots.get(end, 0) + 1})

    def after_refusal(self, limit: int, pause: float, now: float) -> "Creations":
        """GitHub has refused a new check under a secondary limit, for `pause` seconds."""
        is_full = sum(self._recent(now).values()) >= limit * (1 - SHARE_FOR_GATES / 2)
        return replace(self, exceeded=None, enforced=limit) if limit and (is_full or pause > LONG_PAUSE) else self

    @staticmethod
    def _can_be_tried(limit: int, recent: dict[int, int], now: float) -> bool:
        """Whether room is about to come back, and gates would have their share of it at each moment from then on."""
        room = limit - sum(recent.values()) - 1
        for end, count in sorted(recent.items()):
            wait = end + HOUR - now
            if wait > TRIAL and room < limit * SHARE_FOR_GATES * wait / HOUR:
                return False
            room += count
        return min(recent) + HOUR - now <= TRIAL

    def _recent(self, now: float) -> dict[int, int]:
        return {end: count for end, count in self.slots.items() if -MINUTE < now - end < HOUR}
