"""The budget of the upstream's installation, for those who plan with it. It makes no call to GitHub."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from crcr.app.platform import Clock
from crcr.config.store import Configurations
from crcr.core.clock import is_recent
from crcr.core.errors import NotYet, RateLimited
from crcr.core.times import HOUR, MINUTE, iso, iso_or_none
from crcr.github.budget import Budget, Priority
from crcr.github.store import Links, Pauses
from crcr.levels.effective_level import Standings
from crcr.levels.read_levels import ReadStandings

# Jobs' checks wait no longer than this for the gates, whatever has become of the mending.
GATES_FIRST_FOR = HOUR
GATES_PER_SECOND = 3

_WAITING = {
    Priority.START: "start_notices",
    Priority.RESULT: "job_checks",
    Priority.GATE: "passing_gates",
    Priority.NEW_GATE: "new_gates",
    Priority.BLOCK: "everything",
}


@dataclass
class UpstreamQuota:
    upstream: str
    links: Links
    pauses: Pauses
    configurations: Configurations
    read_standings: ReadStandings
    clock: Clock
    _installation: tuple[float, str] | None = None  # with when it was read

    def budget(self) -> Budget:
        installation = self._installation_id()
        return self.pauses.of(installation) if installation else Budget.unused("")

    def creation_limit(self) -> int:
        return self.configurations.recent().policy.pace.creation_limit

    def refusal(self, budget: Budget, priority: Priority, *, creates: bool, calls: int = 1) -> RateLimited | None:
        limit = self.creation_limit() if creates else 0
        return budget.refusal(priority, self.clock(), calls=calls, creation_limit=limit)

    def require(self, priority: Priority, *, creates: bool) -> None:
        """Raises unless a check of that priority may be written now."""
        budget = self.budget()
        if refusal := self.refusal(budget, priority, creates=creates):
            raise refusal
        if priority <= Priority.RESULT and budget.freed and (gates := _to_block(budget, self.read_standings())):
            wait = (1 + gates / GATES_PER_SECOND) * random.uniform(1, 1.2)
            raise NotYet("the gates that a downgrade freed are written first", self.clock() + wait)

    def open_reserve(self) -> None:
        self._change(lambda budget: budget.with_reserve_opened(self.clock()))

    def note_gate(self, was_freed_of: Collection[str], is_freed_of: Collection[str]) -> None:
        if was_freed_of != is_freed_of:
            self._change(lambda budget: budget.with_gate(was_freed_of, is_freed_of))

    def note_walk(self, restored: Collection[str], *, has_gates_left: bool) -> None:
        self._change(lambda budget: budget.after_walk(restored, has_gates_left=has_gates_left))

    def row(self) -> dict[str, Any]:
        budget, now = self.budget(), self.clock()
        quota = budget.quota if budget.quota and budget.quota.holds(now) else None
        refusals = {name: self.refusal(budget, priority, creates=True) for priority, name in _WAITING.items()}
        ends = [refusal.retry_at for refusal in refusals.values() if refusal and refusal.retry_at]
        return {
            "short": bool(ends),
            "waiting": [name for name, refusal in refusals.items() if refusal],
            "short_until": iso(max(ends)) if ends else None,
            "left": quota.left if quota else None,
            "limit": quota.limit if quota else None,
            "resets_at": iso_or_none(quota.returns_at if quota else None),
            "kept_for_freed_gates": budget.kept_for_freed,
            "new_checks_limited": budget.creations.full_until(self.creation_limit(), now) is not None,
        }

    def _change(self, change: Callable[[Budget], Budget]) -> None:
        if installation := self._installation_id():
            self.pauses.change(installation, change)

    def _installation_id(self) -> str | None:
        known, now = self._installation, self.clock()
        if known is None or not is_recent(known[0], MINUTE, now):
            link = self.links.of(self.upstream)
            known = self._installation = (now, str(link.installation_id)) if link and link.installation_id else None
        return known[1] if known else None


def _to_block(budget: Budget, standings: Standings) -> int:
    """How many gates are still green because of a downgrade that has just ended. Nothing waits for failing ones."""
    repos = (repo for repo in budget.freed if repo not in budget.retrying)
    required = (standing for repo in repos if (standing := standings.of(repo)) and standing.is_required)
    just_back = (each for each in required if 0 <= standings.now - each.raised_at < GATES_FIRST_FOR)
    return max((budget.freed.get(each.backend.repo.lower(), 0) for each in just_back), default=0)
