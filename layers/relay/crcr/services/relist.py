"""Finds the entries of a new file that are known repos under new names, which then keep their records."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from crcr.domain.allowlist import Allowlist
from crcr.domain.names import Names
from crcr.domain.pins import Pin
from crcr.ports.github import Downstream
from crcr.ports.platform import Clock
from crcr.stores.levels import Configurations
from crcr.stores.pins import Pins

THREADS = 8
# Of the names that one edit adds. A rename that the relay has seen needs no question.
MOST_ASKED = 100


@dataclass(frozen=True)
class Relist:
    configurations: Configurations
    pins: Pins
    downstream: Downstream
    clock: Clock

    def __call__(self, allowlist: Allowlist) -> tuple[Allowlist, Names]:
        stored = self.configurations.get(self.configurations.KEY)
        if stored is None or stored.allowlist is None:
            return allowlist, Names()
        names = stored.names
        left_behind = [old for old in names.left_behind if allowlist.find(old) and allowlist.find(names.latest(old))]
        added = [
            backend.repo
            for backend in allowlist.backends
            if not stored.allowlist.find(backend.repo) and backend.repo.lower() not in left_behind
        ]
        for name, pin in self._pins_behind(added).items():
            if pin and pin.repo.lower() != name.lower():
                names = names.renamed(pin.repo, name)
                left_behind += [pin.repo.lower()] if allowlist.find(pin.repo) else []
            elif names.is_former(name):
                names = names.reused(name, self.clock())
        backends = tuple(backend for backend in allowlist.backends if backend.repo.lower() not in left_behind)
        warnings = (f"{old} is now {names.latest(old)}, which is listed too: remove {old}" for old in left_behind)
        return Allowlist(backends, (*allowlist.warnings, *warnings)), replace(names, left_behind=tuple(left_behind))

    def listed_as(self, repos: Iterable[str]) -> dict[str, str]:
        """Of another file's repos, those that the allowlist still has by an old name, with that name."""
        stored = self.configurations.get(self.configurations.KEY)
        if stored is None or (allowlist := stored.allowlist) is None:
            return {}
        pins = self._pins_behind([repo for repo in repos if not allowlist.find(stored.names.latest(repo))])
        return {name: pin.repo for name, pin in pins.items() if pin and allowlist.find(pin.repo)}

    def _pins_behind(self, added: list[str]) -> dict[str, Pin | None]:
        pins = list(self.pins.by_repo().values()) if added else []
        by_name, by_id = {pin.name.lower(): pin for pin in pins}, {pin.id: pin for pin in pins}
        found = {name: by_name.get(name.lower()) for name in added}
        unknown = [name for name, pin in found.items() if pins and pin is None][:MOST_ASKED]
        with ThreadPoolExecutor(THREADS) as pool:
            identities = zip(unknown, pool.map(self.downstream.identify, unknown), strict=True)
            return found | {name: by_id.get(identity.id) for name, identity in identities if identity}
