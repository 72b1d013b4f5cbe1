"""What can go wrong, and two ways to choose when it does."""

from enum import Enum, StrEnum, auto

from tests.simulation.agenda import MINUTE


class Moment(Enum):
    """When a fault can strike."""

    STORE_READ = auto()
    STORE_WRITE = auto()
    QUEUE_SEND = auto()
    GITHUB_READ = auto()
    GITHUB_WRITE = auto()
    CHECK_WRITE = auto()
    MESSAGE = auto()
    INDEXING = auto()


STORE = (Moment.STORE_READ, Moment.STORE_WRITE)
GITHUB = (Moment.GITHUB_READ, Moment.GITHUB_WRITE, Moment.CHECK_WRITE)
OUTSIDE_CALLS = (*STORE, Moment.QUEUE_SEND, *GITHUB)


class Fault(StrEnum):
    CRASH_BEFORE = "crash before a call"
    CRASH_AFTER = "crash after a call"
    THROTTLED = "store throttles"
    WRITE_UNANSWERED = "store fails after writing"
    WRITE_REPEATED = "store is sent a write twice"
    INDEX_LAGS = "index lags"
    QUEUE_REFUSES = "queue refuses"
    DROPPED = "message dropped"
    REPEATED = "message repeated"
    OVERTAKEN = "message overtaken"
    GITHUB_FAILS = "GitHub fails"
    RATE_LIMITED = "GitHub rate-limits"
    UNANSWERED = "GitHub times out after the work"
    LATE = "GitHub times out before the work"


# Where each strikes, and its chance there in a seed that has it at full strength.
CHANCES = {
    Fault.CRASH_BEFORE: dict.fromkeys(OUTSIDE_CALLS, 0.004) | dict.fromkeys(GITHUB, 0.03),
    Fault.CRASH_AFTER: dict.fromkeys(OUTSIDE_CALLS, 0.004) | dict.fromkeys(GITHUB, 0.06) | {Moment.STORE_WRITE: 0.02},
    Fault.THROTTLED: dict.fromkeys(STORE, 0.02),
    Fault.WRITE_UNANSWERED: {Moment.STORE_WRITE: 0.04},
    Fault.WRITE_REPEATED: {Moment.STORE_WRITE: 0.04},
    Fault.INDEX_LAGS: {Moment.INDEXING: 0.2},
    Fault.QUEUE_REFUSES: {Moment.QUEUE_SEND: 0.15},
    Fault.DROPPED: {Moment.MESSAGE: 0.2},
    Fault.REPEATED: {Moment.MESSAGE: 0.2},
    Fault.OVERTAKEN: {Moment.MESSAGE: 0.3},
    Fault.GITHUB_FAILS: dict.fromkeys(GITHUB, 0.15),
    Fault.RATE_LIMITED: dict.fromkeys(GITHUB, 0.05),
    Fault.UNANSWERED: dict.fromkeys(GITHUB, 0.2),
    Fault.LATE: {Moment.CHECK_WRITE: 0.2},
}
CRASHES = (Fault.CRASH_BEFORE, Fault.CRASH_AFTER)
OUTAGES = (Fault.THROTTLED, Fault.QUEUE_REFUSES, Fault.GITHUB_FAILS)


class NoFaults:
    def pick(self, moment):
        return None

    def races(self, moment):
        return False


class RandomFaults:
    """Each seed has only some kinds, since with all at once the retries of one would hide the harm of another."""

    def __init__(self, chance, clock):
        self._chance = chance
        self._clock = clock
        self._odds = {moment: [] for moment in Moment}
        for fault, chances in CHANCES.items():
            if strength := chance.choice([0, 0, 0.3, 1]):
                for moment, full in chances.items():
                    self._odds[moment].append((fault, strength * full))
        self._raciness = chance.choice([0, 0.03, 0.15, 0.5])
        self._outage = chance.choice(OUTAGES) if chance.random() < 0.15 else None
        self._outage_from = clock() + chance.uniform(0, MINUTE)
        self._outage_until = self._outage_from + chance.uniform(5, 4 * MINUTE)

    def pick(self, moment):
        if self._outage and moment in CHANCES[self._outage] and self._outage_from < self._clock() < self._outage_until:
            return self._outage
        draw = self._chance.random()
        for fault, odds in self._odds[moment]:
            if (draw := draw - odds) < 0:
                return fault
        return None

    def races(self, moment):
        """Mostly where they do harm: during the slow calls, and between a read and the write that rests on it."""
        return self._chance.random() < self._raciness * (0.05 if moment is Moment.STORE_READ else 1)


class OneCrash(NoFaults):
    """At the outside call of that number, counted from 0."""

    def __init__(self, number, fault):
        self._number = number
        self._fault = fault
        self.calls = 0

    def pick(self, moment):
        if moment not in OUTSIDE_CALLS:
            return None
        self.calls += 1
        return self._fault if self.calls - 1 == self._number else None
