"""Forgets how the App reached the repos that an installation event concerns, and finds out afresh."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crcr.config.allowlist import Backend
from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.errors import Unreachable
from crcr.core.repo_names import repo_key
from crcr.github.downstream import Downstream
from crcr.github.store import Links, Pins
from crcr.repos.model import AccessChange
from crcr.repos.store import AccessChanges
from crcr.tasks.worker import Done, Task

THREADS = 8
# The others are looked up by their next dispatch.
MOST_TRIED = 200


@dataclass(frozen=True)
class RefreshAccess(Task[AccessChange]):
    store: AccessChanges
    configurations: Configurations
    pins: Pins
    links: Links
    downstream: Downstream
    clock: Clock

    def __call__(self, change: AccessChange) -> Done[AccessChange]:
        concerned = self._concerned(change)
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(self._forget, concerned))
            # A repo that only reports its own runs has no need of the App.
            list(pool.map(self._try, [each for each in concerned if each.subscribes_to("pull_request")][:MOST_TRIED]))
        return Done()

    def _concerned(self, change: AccessChange) -> list[Backend]:
        pins, links = self.pins.by_repo(), self.links.by_repo()
        by_id = {repo.id: repo for repo in change.repos}
        by_name = {repo_key(repo.full_name): repo for repo in change.repos}
        concerned = []
        for backend in self.configurations.current().allowlist.backends:
            name = backend.key
            pin, link = pins.get(name), links.get(name)
            seen = [repo for repo in (by_id.get(pin.id if pin else 0), by_name.get(name)) if repo]
            for repo in seen:
                self.pins.see(backend.repo, repo)
            owner = (pin.name if pin else name).partition("/")[0].lower()
            is_its_installation = owner == (change.account or "").lower() or (
                link is not None and link.installation_id == change.installation_id
            )
            if seen or (is_its_installation and not change.repos):
                concerned.append(backend)
        return concerned

    def _forget(self, backend: Backend) -> None:
        self.links.update(self.links.key(backend.repo), partial(replace, installation_id=None))
        self.pins.update(self.pins.key(backend.repo), partial(replace, access_changed_at=self.clock()))

    def _try(self, backend: Backend) -> None:
        try:
            self.downstream.check_access(backend.repo)
        except Unreachable as error:
            self.links.note_unreachable(backend.repo, str(error))
        else:
            self.links.note_reached(backend.repo)
