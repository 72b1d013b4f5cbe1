"""The last good configuration, and the state of its sync."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain.allowlist import Allowlist
from crcr.domain.history import Act, Change, ChangeKind, Journaled
from crcr.domain.levels import Level
from crcr.domain.policy import GateMode, Policy


class Configuration(Journaled, frozen=True, kw_only=True):
    """It is due when a change has yet to reach the history and the open pull requests."""

    allowlist: Allowlist | None = None  # None until it is first loaded
    policy: Policy | None = None
    loaded_at: dict[str, float] = {}  # by file
    has_had_l4: bool = False
    l4_since: dict[str, float] = {}  # by repo, in lower case

    def with_policy(self, policy: Policy, now: float) -> "Configuration":
        if policy == self.policy:
            return self
        return replace(self, policy=policy, loaded_at=self.loaded_at | {"policy": now}, work=self.work.marked(now))

    def with_allowlist(self, allowlist: Allowlist, now: float, edit: Callable[[], Act]) -> "Configuration":
        """`edit` says who changed the file, and is asked only if a level moved."""
        if allowlist == self.allowlist:
            return self
        moves = _moves(self.allowlist or Allowlist(), allowlist)
        changes: tuple[Change, ...] = ()
        if moves:
            act = edit() if self.allowlist else Act("crcr", now, "in the allowlist when the relay first read it")
            changes = tuple(
                Change(ChangeKind.FORMAL, repo, act, old, new, device=device) for repo, old, new, device in moves
            )
        at_l4 = [backend.repo.lower() for backend in allowlist.backends if backend.level is Level.L4]
        return replace(
            self,
            allowlist=allowlist,
            loaded_at=self.loaded_at | {"allowlist": now},
            has_had_l4=self.has_had_l4 or bool(at_l4),
            l4_since={repo: self.l4_since.get(repo, now) for repo in at_l4},
            unrecorded=self.unrecorded + changes,
            work=self.work.marked(now),
        )


class Rules(Struct, frozen=True):
    """A configuration whose files have all been loaded."""

    allowlist: Allowlist
    policy: Policy
    has_had_l4: bool = False
    l4_since: dict[str, float] = {}

    @property
    def has_gate(self) -> bool:
        """Once there, it stays: a required check that vanishes blocks every pull request."""
        return self.policy.gate is GateMode.ALWAYS or (self.policy.gate is GateMode.AUTO and self.has_had_l4)


class SyncStatus(Struct, frozen=True, omit_defaults=True):
    """How the latest attempt to load a file went."""

    name: str
    source: str
    checked_at: float
    revision: str | None = None  # of the copy last fetched, good or bad
    error: str | None = None  # what is wrong in that copy
    error_line: int | None = None
    fetch_error: str | None = None

    @property
    def problem(self) -> str | None:
        return self.fetch_error or self.error


class Heartbeat(Struct, frozen=True):
    name: str
    at: float


def _moves(before: Allowlist, after: Allowlist) -> list[tuple[str, Level | None, Level | None, str | None]]:
    """Each repo whose level differs, with the two levels and its device."""
    entries = before.backends + after.backends
    devices = {backend.repo.lower(): backend.device for backend in entries if backend.device}
    repos = {backend.repo.lower(): backend.repo for backend in entries}.values()
    moves = ((repo, before.level_of(repo), after.level_of(repo), devices.get(repo.lower())) for repo in repos)
    return [move for move in moves if move[1] != move[2]]
