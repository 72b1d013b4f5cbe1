"""What a verdict needs to know of a repo besides its jobs."""

from collections.abc import Iterable

from msgspec import Struct

from crcr.core.level import Level
from crcr.core.repo_names import repo_key
from crcr.history.model import Change, ChangeKind

Period = tuple[float, float]


class Background(Struct, frozen=True, omit_defaults=True):
    repo: str
    level: Level
    level_since: float
    tenure_since: float | None = None  # at L2 or above, without a break
    last_result_at: float | None = None  # of any kind, if older than the jobs at hand
    paused: tuple[Period, ...] = ()
    incidents: tuple[Period, ...] = ()
    invalid_callbacks: dict[int, int] = {}  # by the end of the hour that they came in
    notice_at: float | None = None
    forgiven_before: float = 0  # jobs from before a notice that it recovered from


class LevelHistory(Struct, frozen=True):
    """A repo's levels over time, oldest first. None is a time when it was not listed."""

    steps: tuple[tuple[float, Level | None], ...]

    @classmethod
    def from_history(cls, changes: list[Change]) -> "LevelHistory":
        """`changes` come oldest first. The relay's own record wins over an import's."""
        formal = [change for change in changes if change.kind is ChangeKind.FORMAL]
        imported = [change for change in changes if change.kind is ChangeKind.IMPORTED]
        earlier = [change for change in imported if not formal or change.act.at < formal[0].act.at]
        return cls(tuple((each.act.at, each.to_level) for each in earlier + formal))

    def since(self, levels: Iterable[Level], now: float) -> float | None:
        """When its present unbroken time at those levels began."""
        began, wanted = None, set(levels)
        for at, level in self.steps:
            if at <= now:
                began = (began or at) if level in wanted else None
        return began

    def background(self, repo: str, level: Level, now: float) -> Background:
        tenure_since = self.since([Level.L2, Level.L3, Level.L4], now)
        return Background(repo, level, self.since([level], now) or now, tenure_since)


def paused_periods(changes: list[Change]) -> tuple[Period, ...]:
    """`changes` come oldest first."""
    periods = []
    running: dict[tuple[str, str | None], Period] = {}
    for change in changes:
        whose = repo_key(change.repo), change.setter
        if change.setter and (period := running.pop(whose, None)):
            periods.append((period[0], min(period[1], change.act.at)))
        if change.to_level == Level.PAUSED and change.until:
            running[whose] = change.act.at, change.until
    return (*periods, *running.values())


def time_outside(periods: Iterable[Period], start: float, end: float) -> float:
    total, reached = 0.0, start
    for since, until in sorted(periods):
        total += max(0, min(since, end) - reached)
        reached = max(reached, min(until, end))
    return total + max(0, end - reached)
