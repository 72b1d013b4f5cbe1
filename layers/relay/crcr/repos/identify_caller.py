"""Finds a caller's entry in the allowlist, by its id where the name has changed hands."""

from dataclasses import dataclass

from crcr.config.allowlist import Backend
from crcr.config.store import Configurations
from crcr.core.errors import Forbidden
from crcr.github.pins import RepoIdentity
from crcr.github.store import Pins
from crcr.providers.callers import Caller


@dataclass(frozen=True)
class IdentifyCaller:
    configurations: Configurations
    pins: Pins

    def __call__(self, caller: Caller) -> Backend | None:
        if caller.repo_id is None:
            return self.named(caller.repo)
        seen = RepoIdentity(caller.repo_id, caller.repo)
        named = self._listed(caller.repo)
        pin = self.pins.of(caller.repo) if named else None
        if pin and (pin.id, pin.renamed_to) == (seen.id, None):
            return named
        # A listed name that is not yet pinned goes to its first caller, even if that has another entry too.
        own = self.pins.with_id(seen.id) if pin or not named else None
        if (backend := (own and self._listed(own.repo)) or named) is None:
            return None
        if (pin := self.pins.see(backend.repo, seen)).id != seen.id:
            raise Forbidden(pin.takeover)
        return backend

    def named(self, repo: str) -> Backend | None:
        """By a name from the maintainers' own file, which may not have caught up with a rename."""
        return self._listed(self.configurations.names().latest(repo))

    def _listed(self, repo: str) -> Backend | None:
        return self.configurations.recent().allowlist.find(repo) or self.configurations.current().allowlist.find(repo)
