"""The queue seam in memory. The records hold the truth, so a restart loses nothing that the sweeper won't resend."""

import heapq
import threading
from collections import Counter
from collections.abc import Sequence

from crcr.core.clock import Clock, is_ahead
from crcr.tasks.queues import Message


class MemoryQueue:
    """Groups take turns, and each has only so many messages in hand, so that a slow repo cannot hold every worker."""

    def __init__(self, clock: Clock, most_per_group: int) -> None:
        self._clock = clock
        self._most_per_group = most_per_group
        self._changed = threading.Condition()
        self._delayed: list[tuple[float, str, str]] = []
        self._delayed_at = 0.0  # the clock's highest reading among those
        # Bodies as dict keys: in order, and a repeated nudge counts once.
        self._ready: dict[str, dict[str, None]] = {}
        self._in_hand: Counter[str] = Counter()

    def send(self, messages: Sequence[Message]) -> None:
        with self._changed:
            for message in messages:
                if message.delay:
                    now = self._clock()
                    self._delayed_at = max(now, self._delayed_at) if self._delayed else now
                    heapq.heappush(self._delayed, (now + message.delay, message.group, message.body))
                else:
                    self._ready.setdefault(message.group, {})[message.body] = None
            self._changed.notify_all()

    def take(self, wait: float = 0) -> Message | None:
        """The taker must call `finish`."""
        with self._changed:
            return self._changed.wait_for(self._next, wait)

    def finish(self, message: Message) -> None:
        with self._changed:
            self._in_hand -= Counter([message.group])
            self._changed.notify_all()

    def is_idle(self) -> bool:
        with self._changed:
            return not (self._ready or self._in_hand)

    def _next(self) -> Message | None:
        now = self._clock()
        # If the clock has gone back, all go at once: a worker then sets each record's wait anew.
        while self._delayed and (self._delayed[0][0] <= now or is_ahead(self._delayed_at, now)):
            _, group, body = heapq.heappop(self._delayed)
            self._ready.setdefault(group, {})[body] = None
        free = next((group for group in self._ready if self._in_hand[group] < self._most_per_group), None)
        if free is None:
            return None
        bodies = self._ready.pop(free)
        body = next(iter(bodies))
        del bodies[body]
        if bodies:
            self._ready[free] = bodies
        self._in_hand[free] += 1
        return Message(body, free)
