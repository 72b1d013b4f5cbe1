"""Finds the entries of the files that are known repos under new names, which then keep their records."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from crcr.config.allowlist import Allowlist
from crcr.config.model import Configuration
from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.errors import ConfigError, GitHubError
from crcr.core.log import logger
from crcr.core.repo_names import RepoKey, is_same_repo, repo_key
from crcr.github.downstream import Downstream
from crcr.github.pins import Pin
from crcr.github.store import Pins
from crcr.storage.renames import Names
from crcr.tasks.enqueue import TaskQueue

THREADS = 8
# Of the names that one edit adds. A rename that the relay has seen needs no question.
MOST_ASKED = 100


@dataclass(frozen=True)
class FollowRenames:
    configurations: Configurations
    pins: Pins
    downstream: Downstream
    tasks: TaskQueue
    clock: Clock

    def __call__(self, allowlist: Allowlist) -> tuple[Allowlist, Names]:
        stored = self._stored()
        if stored.allowlist is None:
            return allowlist, Names()
        names, pins = stored.names, self.pins.by_repo()
        left_behind = [old for old in names.left_behind if allowlist.find(old) and allowlist.find(names.latest(old))]
        added = [
            backend.repo
            for backend in allowlist.backends
            if not stored.allowlist.find(backend.repo) and backend.key not in left_behind
        ]
        old_names = handed_on(stored.allowlist, allowlist, pins)
        taken_on = {repo_key(name) for name in old_names}
        for name, pin in self._pins_behind(added, list(pins.values()), may_ask=True).items():
            if pin and not is_same_repo(pin.repo, name):
                old_names[name] = pin.repo
                if allowlist.find(pin.repo) and repo_key(pin.repo) not in taken_on:
                    left_behind.append(repo_key(pin.repo))
            elif names.is_former(name):
                names = names.reused(name, self.clock())
        names = names.renamed(old_names)
        backends = tuple(backend for backend in allowlist.backends if backend.key not in left_behind)
        warnings = (f"{old} is now {names.latest(old)}, which is listed too: remove {old}" for old in left_behind)
        return Allowlist(backends, (*allowlist.warnings, *warnings)), replace(names, left_behind=tuple(left_behind))

    def listed_as(self, repos: Iterable[str]) -> dict[str, str]:
        """Of another file's repos, those that the allowlist still has by an old name, with that name."""
        stored = self._stored()
        try:
            return self._listed_as(stored, repos, may_ask=True)
        except GitHubError as error:
            # The file must load all the same. `follow_renames` matches the rest once their pins know.
            logger.warning("Could not ask whether an unlisted name is a renamed repo", error=str(error))
            return self._listed_as(stored, repos, may_ask=False)

    def follow_renames(self) -> bool:
        """For a rename that is seen after the policy or the providers' file took the new name."""
        stored = self._stored()
        if listed_as := self._listed_as(stored, stored.repos_in_other_files, may_ask=False):
            self.tasks.mark(
                self.configurations, self.configurations.KEY, lambda each: each.with_new_names(listed_as, self.clock())
            )
        return True

    def _stored(self) -> Configuration:
        return self.configurations.get(self.configurations.KEY) or Configuration(delivery_id="configuration")

    def _listed_as(self, stored: Configuration, repos: Iterable[str], *, may_ask: bool) -> dict[str, str]:
        allowlist = stored.allowlist or Allowlist()
        unlisted = [repo for repo in repos if not allowlist.find(stored.names.latest(repo))]
        pins = self._pins_behind(unlisted, list(self.pins.by_repo().values()) if unlisted else [], may_ask=may_ask)
        return {name: pin.repo for name, pin in pins.items() if pin and allowlist.find(pin.repo)}

    def _pins_behind(self, repos: list[str], pins: list[Pin], *, may_ask: bool) -> dict[str, Pin | None]:
        by_name, by_id = {repo_key(pin.name): pin for pin in pins}, {pin.id: pin for pin in pins}
        found = {name: by_name.get(repo_key(name)) for name in repos}
        unknown = [name for name, pin in found.items() if may_ask and pins and pin is None][:MOST_ASKED]
        with ThreadPoolExecutor(THREADS) as pool:
            identities = zip(unknown, pool.map(self.downstream.identify, unknown), strict=True)
            return found | {name: by_id.get(identity.id) for name, identity in identities if identity}


def handed_on(before: Allowlist, after: Allowlist, pins: dict[RepoKey, Pin]) -> dict[str, str]:
    """The entries that an edit hands to another listed repo, which has taken their name, with its old one.

    The edit must show that it means so: the first repo is listed by its new name too, and the second one's old entry
    has gone or the level has changed. Anything less needs `crcr accept`.
    """
    holders = {repo_key(pin.name): pin.repo for pin in pins.values() if pin.renamed_to and before.find(pin.repo)}
    old_names = {}
    for entry in after.backends:
        own, holder, level = (
            pins.get(repo_key(entry.repo)),
            holders.get(repo_key(entry.repo)),
            before.level_of(entry.repo),
        )
        is_vacated = level is not None and own is not None and own.renamed_to and after.find(own.name)
        if holder and is_vacated and (level != entry.level or not after.find(holder)):
            old_names[entry.repo] = holder
    for name, holder in old_names.items():
        if after.find(holder) and repo_key(holder) not in map(repo_key, old_names):
            raise ConfigError(
                f"{name} is now the name of the repo that is listed as {holder}, so it is not clear whose level is "
                "meant; give both repos their new names in one edit, with the levels that they have"
            )
    return old_names
