"""The last good configuration, and the state of its sync."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from crcr.config.allowlist import Allowlist, Backend
from crcr.config.policy import GateMode, Policy
from crcr.core.level import Level
from crcr.core.repo_names import RepoKey, is_same_repo, repo_key
from crcr.history.model import Act, Change, ChangeKind, Journaled
from crcr.providers.pipelines import Pipelines
from crcr.storage.renames import Names

FILES = ("allowlist", "policy", "ci_providers")


class Configuration(Journaled, frozen=True, kw_only=True):
    """It is due when a change has yet to reach the history and the open pull requests."""

    allowlist: Allowlist | None = None  # None until it is first loaded
    policy: Policy | None = None
    loaded_at: dict[str, float] = {}  # by file
    has_had_l4: bool = False
    l4_since: dict[RepoKey, float] = {}
    pipelines: Pipelines | None = None
    names: Names = Names()
    policy_version: int = 0
    # The version that added each required workflow, by the name that its repo is filed under.
    required_since: dict[RepoKey, dict[str, int]] = {}

    def rules(self) -> "Rules | None":
        if self.allowlist is None or self.policy is None:
            return None
        # A renamed repo keeps its settings, whichever file takes the new name first.
        repos = {
            repo_key(self.names.latest(repo)): each for repo, each in self.policy.repos.items()
        } | self.policy.repos
        policy = replace(self.policy, repos=repos)
        versions = self.policy_version, self.required_since
        return Rules(self.allowlist, policy, self.has_had_l4, self.l4_since, self.pipelines, self.names, *versions)

    @property
    def repos_in_other_files(self) -> set[str]:
        return {*(self.policy.repos if self.policy else ()), *(self.pipelines.repos if self.pipelines else ())}

    def with_new_names(self, listed_as: dict[str, str], now: float) -> "Configuration":
        names = self.names
        for name, listed in listed_as.items():
            if self.allowlist and not self.allowlist.find(name):
                names = names.also_called(listed, name)
        return self if names == self.names else replace(self, names=names, work=self.work.marked(now))

    def with_pipelines(self, pipelines: Pipelines, now: float) -> "Configuration":
        if pipelines == self.pipelines:
            return self
        return replace(self, pipelines=pipelines, loaded_at=self.loaded_at | {"ci_providers": now})

    def with_policy(self, policy: Policy, now: float) -> "Configuration":
        if policy == self.policy:
            return self
        version, before = self.policy_version + 1, self._required_by(self.policy or Policy())
        required_since = {
            repo: {
                name: self.required_since.get(repo, {}).get(name, 0) if name in before.get(repo, ()) else version
                for name in names
            }
            for repo, names in self._required_by(policy).items()
        }
        return replace(
            self,
            policy=policy,
            policy_version=version,
            required_since=required_since,
            loaded_at=self.loaded_at | {"policy": now},
            work=self.work.marked(now),
        )

    def _required_by(self, policy: Policy) -> dict[RepoKey, tuple[str, ...]]:
        repos = ((repo, each.required_workflows) for repo, each in policy.repos.items())
        return {repo_key(self.names.filed(repo)): names for repo, names in repos if names}

    def with_allowlist(
        self, allowlist: Allowlist, names: Names, now: float, edit: Callable[[], Act]
    ) -> "Configuration":
        """`edit` says who changed the file, and is asked only if a level or a name moved."""
        if allowlist == self.allowlist:
            return self
        earlier = self.allowlist.backends if self.allowlist else ()
        new_names = {backend.repo: names.present(self.names.filed(backend.repo)) for backend in earlier}
        before = Allowlist(tuple(replace(backend, repo=new_names[backend.repo]) for backend in earlier))
        moves = _moves(before, allowlist)
        renames = [(old, new) for old, new in new_names.items() if not is_same_repo(old, new)]
        changes: list[Change] = []
        if moves or renames:
            act = edit() if self.allowlist else Act("crcr", now, "in the allowlist when the relay first read it")
            changes += (
                Change(ChangeKind.FORMAL, repo, act, old, new, device=device) for repo, old, new, device in moves
            )
            changes += (Change(ChangeKind.RENAMED, new, replace(act, reason=f"it was {old}")) for old, new in renames)
        at_l4 = [backend.key for backend in allowlist.backends if backend.level is Level.L4]
        l4_since = {repo_key(names.present(self.names.filed(repo))): since for repo, since in self.l4_since.items()}
        return replace(
            self,
            allowlist=allowlist,
            names=names,
            loaded_at=self.loaded_at | {"allowlist": now},
            has_had_l4=self.has_had_l4 or bool(at_l4),
            l4_since={repo: l4_since.get(repo, now) for repo in at_l4},
            unrecorded=(*self.unrecorded, *changes),
            work=self.work.marked(now),
        )


class Rules(Struct, frozen=True):
    """A configuration whose files have all been loaded."""

    allowlist: Allowlist
    policy: Policy
    has_had_l4: bool = False
    l4_since: dict[RepoKey, float] = {}
    pipelines: Pipelines | None = None  # only other CI systems wait for it
    names: Names = Names()
    policy_version: int = 0
    required_since: dict[RepoKey, dict[str, int]] = {}

    def workflows_required_since(self, repo: str) -> dict[str, int]:
        return self.required_since.get(repo_key(self.names.filed(repo)), {})

    def find(self, repo: str) -> Backend | None:
        """By a former name too: a worker may have read its record just before the allowlist took the new one."""
        return self.allowlist.find(self.names.latest(repo))

    def level_of(self, repo: str) -> Level | None:
        return self.allowlist.level_of(self.names.latest(repo))

    def require(self, repo: str) -> Backend:
        """By a former name too, so that old links and badges keep working."""
        return self.allowlist.require(self.names.latest(repo))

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
    never_loaded: bool = False  # from this source. What is in force may be the defaults, or another file

    @property
    def problem(self) -> str | None:
        return self.fetch_error or self.error


def _moves(before: Allowlist, after: Allowlist) -> list[tuple[str, Level | None, Level | None, str | None]]:
    """Each repo whose level differs, with the two levels and its device."""
    entries = before.backends + after.backends
    devices = {backend.key: backend.device for backend in entries if backend.device}
    repos = {backend.key: backend.repo for backend in entries}.values()
    moves = ((repo, before.level_of(repo), after.level_of(repo), devices.get(repo_key(repo))) for repo in repos)
    return [move for move in moves if move[1] != move[2]]
