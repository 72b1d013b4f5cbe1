"""Temporary downgrades."""

from enum import StrEnum

from msgspec.structs import replace

from crcr.domain.history import ALL_REPOS, Act, Change, ChangeKind, Journaled
from crcr.domain.levels import Level

# Each setter has overrides of its own, and leaves the others' alone. An incident is one too, as `incident:<id>`.
MAINTAINER = "maintainer"
EVALUATOR = "evaluator"

# Keeps one override's changes in order in the history, whatever the clocks of its writers say.
_TICK = 0.001


class Target(StrEnum):
    """From lowest to highest."""

    PAUSED = "paused"
    L1 = "L1"
    L2 = "L2"
    L3 = "L3"

    @property
    def rank(self) -> int:
        return list(Target).index(self)

    def is_below(self, level: Level) -> bool:
        return self is Target.PAUSED or self < level


class Override(Journaled, frozen=True, kw_only=True):
    """It is due when it changes, and when it expires."""

    repo: str  # or ALL_REPOS
    setter: str
    target: Target
    act: Act
    since: float
    until: float
    ended: bool = False  # its end has been noted; whether it holds is up to the clock alone

    def holds(self, now: float) -> bool:
        return not self.ended and now < self.until

    def covers(self, repo: str) -> bool:
        return self.repo == ALL_REPOS or self.repo.lower() == repo.lower()

    def takes_place_of(self, other: "Override") -> bool:
        return (self.setter, self.repo.lower()) == (other.setter, other.repo.lower())

    def replacing(self, earlier: "Override | None", formal: Level | None) -> "Override":
        """`formal` is the repo's level in the allowlist, for the history."""
        override, kind, before = self, ChangeKind.DOWNGRADE, formal and str(formal)
        if earlier is not None:
            earlier = earlier.after_expiry(self.act.at, formal)
            override = replace(self, act=earlier._in_turn(self.act), unrecorded=earlier.unrecorded, work=earlier.work)
            if not earlier.ended:
                override = replace(override, since=earlier.since)
                kind, before = ChangeKind.DOWNGRADE_CHANGED, str(earlier.target)
        change = Change(kind, self.repo, override.act, before, self.target, until=self.until, setter=self.setter)
        return replace(override, unrecorded=(*override.unrecorded, change), work=override.work.marked(self.act.at))

    def cleared(self, act: Act, formal: Level | None) -> "Override":
        if not self.holds(act.at):
            return self
        override = self._ended(ChangeKind.RESTORE, self._in_turn(act), formal)
        return replace(override, until=act.at, work=self.work.marked(act.at))

    def after_expiry(self, now: float, formal: Level | None) -> "Override":
        if self.ended or now < self.until:
            return self
        return self._ended(ChangeKind.EXPIRY, Act("crcr", self.until, "the downgrade ran out"), formal)

    def _ended(self, kind: ChangeKind, act: Act, formal: Level | None) -> "Override":
        change = Change(kind, self.repo, act, self.target, formal, setter=self.setter)
        return replace(self, ended=True, act=act, unrecorded=(*self.unrecorded, change))

    def _in_turn(self, act: Act) -> Act:
        return replace(act, at=max(act.at, self.act.at + _TICK))
