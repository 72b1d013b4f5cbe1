"""Finds the entries of the files that are known repos under new names, which then keep their records."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from crcr.app.platform import Clock
from crcr.config.allowlist import Allowlist
from crcr.config.model import Configuration
from crcr.config.store import Configurations
from crcr.core.errors import GitHubError
from crcr.core.log import logger
from crcr.github.pins import Pin, handed_on
from crcr.github.ports import Downstream
from crcr.repos.store import Pins
from crcr.storage.renames import Names
from crcr.tasks.enqueue import Nudges

THREADS = 8
# Of the names that one edit adds. A rename that the relay has seen needs no question.
MOST_ASKED = 100


@dataclass(frozen=True)
class Relist:
    configurations: Configurations
    pins: Pins
    downstream: Downstream
    nudges: Nudges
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
            if not stored.allowlist.find(backend.repo) and backend.repo.lower() not in left_behind
        ]
        old_names = handed_on(stored.allowlist, allowlist, pins)
        taken_on = {name.lower() for name in old_names}
        for name, pin in self._pins_behind(added, list(pins.values()), may_ask=True).items():
            if pin and pin.repo.lower() != name.lower():
                old_names[name] = pin.repo
                if allowlist.find(pin.repo) and pin.repo.lower() not in taken_on:
                    left_behind.append(pin.repo.lower())
            elif names.is_former(name):
                names = names.reused(name, self.clock())
        names = names.renamed(old_names)
        backends = tuple(backend for backend in allowlist.backends if backend.repo.lower() not in left_behind)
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
            self.nudges.mark(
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
        by_name, by_id = {pin.name.lower(): pin for pin in pins}, {pin.id: pin for pin in pins}
        found = {name: by_name.get(name.lower()) for name in repos}
        unknown = [name for name, pin in found.items() if may_ask and pins and pin is None][:MOST_ASKED]
        with ThreadPoolExecutor(THREADS) as pool:
            identities = zip(unknown, pool.map(self.downstream.identify, unknown), strict=True)
            return found | {name: by_id.get(identity.id) for name, identity in identities if identity}
