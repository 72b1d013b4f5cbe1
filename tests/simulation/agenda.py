"""The simulation's clock, what is to happen on it, and the trace of what has."""

import heapq
import itertools

START = 1_777_896_000.0
MINUTE = 60
HOUR = 60 * MINUTE


class Agenda:
    def __init__(self):
        self.now = START
        self.depth = 0  # how many invocations of the relay are under way
        self._planned = []
        self._order = itertools.count()
        self._notes = []

    def clock(self):
        return self.now

    def after(self, seconds, action):
        heapq.heappush(self._planned, (self.now + seconds, next(self._order), action))

    def start(self, actor, after=0):
        """An actor is a generator that yields how long it waits."""

        def resume():
            if (seconds := next(actor, None)) is not None:
                self.after(seconds, resume)

        self.after(after, resume)

    def step(self, until):
        """Jumps to the next action and does it. False if none is planned by then."""
        if not self._planned or self._planned[0][0] > until:
            return False
        at, _, action = heapq.heappop(self._planned)
        self.now = max(self.now, at)
        action()
        return True

    def run_for(self, seconds):
        until = self.now + seconds
        while self.step(until):
            pass
        self.now = max(self.now, until)

    def note(self, text):
        self._notes.append((self.now, self.depth, text))

    def trace(self):
        return [f"{at - START:9.3f} {'| ' * depth}{text}" for at, depth, text in self._notes]
