"""GitHub's rate limits on an installation. Each is off until it is set."""

import math
from collections import defaultdict, deque
from collections.abc import Callable


class Limits:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.writes_per_minute: int | None = None  # for each endpoint, over a sliding minute
        self.calls_per_hour: int | None = None
        self.creations_per_hour: int | None = None  # of checks, comments, issues and pull requests, over a sliding hour
        self._clock = clock
        self._creations: defaultdict[int, deque[float]] = defaultdict(deque)
        self._writes: defaultdict[tuple[int, object], deque[float]] = defaultdict(deque)
        self._hours: dict[int, tuple[int, int]] = {}  # when each one's quota resets, and how much of it is used

    def spend_write(self, installation_id: int, endpoint: object) -> int:
        """Returns the seconds to wait if the write is refused, and 0 if it is not."""
        return _spend(self._writes[installation_id, endpoint], self.writes_per_minute, 60, self._clock())

    def spend_creation(self, installation_id: int) -> int:
        """As `spend_write`."""
        return _spend(self._creations[installation_id], self.creations_per_hour, 3600, self._clock())

    def spend_call(self, installation_id: int) -> tuple[bool, dict[str, str]]:
        """Whether the call is allowed, and the headers that tell of the quota."""
        if self.calls_per_hour is None:
            return True, {}
        reset, used = self._hour(installation_id)
        self._hours[installation_id] = reset, min(used + 1, self.calls_per_hour)
        return used < self.calls_per_hour, self.headers(installation_id)

    def refund_call(self, installation_id: int) -> None:
        """An answer of 304 costs nothing."""
        reset, used = self._hour(installation_id)
        self._hours[installation_id] = reset, max(0, used - 1)

    def leave(self, installation_id: int, calls: int) -> None:
        """As if other work had spent all but so many of this hour's calls."""
        assert self.calls_per_hour is not None
        self._hours[installation_id] = self._hour(installation_id)[0], self.calls_per_hour - calls

    def headers(self, installation_id: int) -> dict[str, str]:
        if self.calls_per_hour is None:
            return {}
        reset, used = self._hour(installation_id)
        left = max(0, self.calls_per_hour - used)
        quota = {"limit": self.calls_per_hour, "remaining": left, "used": used, "reset": reset, "resource": "core"}
        return {f"x-ratelimit-{name}": str(value) for name, value in quota.items()}

    def _hour(self, installation_id: int) -> tuple[int, int]:
        """An hour begins with its first call. A test's clock may also step back."""
        now, (reset, used) = self._clock(), self._hours.get(installation_id, (0, 0))
        return (reset, used) if reset - 3600 <= now < reset else (int(now) + 3600, 0)


def _spend(times: deque[float], limit: int | None, period: int, now: float) -> int:
    while times and times[-1] > now:
        times.pop()
    while times and times[0] <= now - period:
        times.popleft()
    if limit is not None and len(times) >= limit:
        return math.ceil(times[0] + period - now)
    times.append(now)
    return 0
