"""The budget of the upstream's installation, for those who plan with it. It makes no call to GitHub."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, TypedDict

from crcr.core.clock import Clock, is_recent
from crcr.core.errors import RateLimited
from crcr.core.repo_names import RepoKey
from crcr.core.settings import Settings
from crcr.core.times import MINUTE, IsoTime, iso, iso_or_none
from crcr.github.budget import Budget, CreationLimit, Priority
from crcr.github.store import Budgets, Links
from crcr.storage.tables import Address

Waiting = Literal["start_notices", "job_checks", "passing_gates", "new_gates", "everything"]


# It changes only when the App is installed afresh. Each call is held to its own installation's budget in any case.
REMEMBER_INSTALLATION = 10 * MINUTE

_WAITING: dict[Priority, Waiting] = {
    Priority.START: "start_notices",
    Priority.RESULT: "job_checks",
    Priority.GATE: "passing_gates",
    Priority.NEW_GATE: "new_gates",
    Priority.BLOCK: "everything",
}


class QuotaRow(TypedDict):
    short: bool
    waiting: list[Waiting]
    short_until: IsoTime | None
    left: int | None
    limit: int | None
    resets_at: IsoTime | None
    kept_for_freed_gates: int
    new_checks_limited: bool


@dataclass
class UpstreamQuota:
    settings: Settings
    links: Links
    budgets: Budgets
    creation_limit: CreationLimit
    clock: Clock
    _installation: tuple[float, str] | None = None  # with when it was read

    def budget(self) -> Budget:
        installation = self._installation_id()
        return self.budgets.of(installation) if installation else Budget.unused("")

    def addresses(self) -> list[Address]:
        """Of the budget, if this process knows which it is."""
        return [self.budgets.address(self.budgets.key(self._installation[1]))] if self._installation else []

    def refusal(self, budget: Budget, priority: Priority, *, creates: bool, calls: int = 1) -> RateLimited | None:
        limit = self.creation_limit() if creates else 0
        return budget.refusal(priority, self.clock(), calls=calls, creation_limit=limit)

    def open_reserve(self) -> None:
        self._change(lambda budget: budget.with_reserve_opened(self.clock()))

    def note_gate(self, was_freed_of: Collection[RepoKey], is_freed_of: Collection[RepoKey]) -> None:
        if was_freed_of != is_freed_of:
            self._change(lambda budget: budget.with_gate(was_freed_of, is_freed_of))

    def note_walk(self, restored: Collection[RepoKey], *, has_gates_left: bool) -> None:
        self._change(lambda budget: budget.after_walk(restored, has_gates_left=has_gates_left))

    def row(self) -> QuotaRow:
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
            self.budgets.change(installation, change)

    def _installation_id(self) -> str | None:
        known, now = self._installation, self.clock()
        if known is None or not is_recent(known[0], REMEMBER_INSTALLATION, now):
            link = self.links.of(self.settings.upstream_repo)
            known = self._installation = (now, str(link.installation_id)) if link and link.installation_id else None
        return known[1] if known else None
