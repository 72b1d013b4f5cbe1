"""The one door through which an invocation of the relay reaches the store, the queue or GitHub."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from tests.simulation.faults import CRASHES, GITHUB, Fault, NoFaults

# Within the functions' time limit, past which Lambda would end the invocation.
LONGEST_INVOCATION = 25
MOST_AT_ONCE = 3


class Crash(BaseException):
    """No handler of the relay's catches it, and none can make another call."""


@dataclass
class Invocation:
    about: str
    began_at: float
    ended_at: float = float("inf")
    struck_at: float = 0  # its latest fault
    crashed: bool = False
    stored_work: bool = False


class Outside:
    def __init__(self, agenda, chance):
        self.faults = NoFaults()
        self.refuses_statistics = False
        self.injected = Counter()
        self.invocations = []
        self._agenda = agenda
        self._chance = chance
        self._under_way = []

    @property
    def invocation(self):
        return self._under_way[-1]

    @contextmanager
    def invoking(self, about):
        self._agenda.note(about)
        invocation = Invocation(about, self._agenda.now)
        self.invocations.append(invocation)
        self._under_way.append(invocation)
        self._agenda.depth += 1
        try:
            yield invocation
        except Crash:
            pass
        finally:
            self._agenda.depth -= 1
            self._under_way.pop().ended_at = self._agenda.now

    def fault_at(self, moment, what):
        if fault := self.faults.pick(moment):
            self.injected[fault.value] += 1
            self._agenda.note(f"FAULT {fault}: {what}")
        return fault

    def strike(self, kind, what):
        """Notes a fault that the story has arranged."""
        self.injected[kind] += 1
        self._agenda.note(f"FAULT {kind}: {what}")
        self.invocation.struck_at = self._agenda.now

    def call(self, moment, what, work):
        """`work` is given the fault that it is to act out, if any."""
        invocation = self.invocation
        if invocation.crashed:
            raise Crash
        self._agenda.now += 0.05 if moment in GITHUB else 0.002
        self._let_others_run(moment, what)
        if fault := self.fault_at(moment, what):
            invocation.struck_at = self._agenda.now
        try:
            return None if fault is Fault.CRASH_BEFORE else work(fault)
        finally:
            if fault in CRASHES:
                invocation.crashed = True
                raise Crash
            self._let_others_run(moment, what)

    def _let_others_run(self, moment, what):
        if not self.faults.races(moment) or len(self._under_way) == MOST_AT_ONCE:
            return
        until = min(self._agenda.now + self._chance.uniform(0, 5), self._under_way[0].began_at + LONGEST_INVOCATION)
        steps, most = 0, self._chance.choice([1, 3, 10])
        while steps < most and self._agenda.now < until and self._agenda.step(until):
            steps += 1
        if steps:
            self.injected["others run during a call"] += 1
            self._agenda.note(f"that was during: {what}")
