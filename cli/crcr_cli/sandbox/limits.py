"""GitHub's rate limits on an installation. Each is off until it is set."""

import math
from collections import defaultdict, deque
from collections.abc import Callable


class Limits:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.writes_per_minute: int | None = None  # for each endpoint, over a sliding minute
        self.calls_per_hour: int | None = None
        self._clock = clock
        self._writes: defaultdict[tuple[int, object], deque[float]] = defaultdict(deque)
        self._hours: dict[int, tuple[int, int]] = {}  # when each one's quota resets, and how much of it is used

    def spend_write(self, installation_id: int, endpoint: object) -> int:
        """Returns the seconds to wait if the write is refused, and 0 if it is not."""
        now, times = self._clock(), self._writes[installation_id, endpoint]
        while times and times[0] <= now - 60:
            times.popleft()
        if self.writes_per_minute is not None and len(times) >= self.writes_per_minute:
            return math.ceil(times[0] + 60 - now)
        times.append(now)
        return 0

    def spend_call(self, installation_id: int) -> tuple[bool, dict[str, str]]:
        """Whether the call is allowed, and the headers that tell of the quota."""
        if self.calls_per_hour is None:
            return True, {}
        reset, used = self._hours.get(installation_id, (0, 0))
        if self._clock() >= reset:
            reset, used = int(self._clock()) + 3600, 0
        self._hours[installation_id] = reset, used + 1
        left = max(0, self.calls_per_hour - used - 1)
        quota = {"remaining": left, "limit": self.calls_per_hour, "reset": reset}
        return used < self.calls_per_hour, {f"x-ratelimit-{name}": str(value) for name, value in quota.items()}
