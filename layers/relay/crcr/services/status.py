"""What the relay knows about itself and its repos, for the JSON API."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from crcr import __version__
from crcr.domain.allowlist import Backend
from crcr.domain.dispatches import Link
from crcr.domain.errors import Forbidden, NotFound, Unavailable
from crcr.domain.levels import Level
from crcr.domain.rows import backend_row, job_row
from crcr.domain.text import quoted
from crcr.domain.times import MINUTE, duration, iso, iso_or_none
from crcr.ports.platform import Clock
from crcr.stores.dispatches import Links
from crcr.stores.jobs import Jobs
from crcr.stores.levels import Allowlists, Heartbeats, SyncStatuses
from crcr.stores.records import WorkRecords

SWEEPER_SILENCE = 5 * MINUTE
PAGE_SIZE = 100
MOST_GIVEN_UP = 100


@dataclass(frozen=True)
class Status:
    allowlists: Allowlists
    statuses: SyncStatuses
    heartbeats: Heartbeats
    links: Links
    jobs: Jobs
    work: tuple[WorkRecords[Any], ...]
    clock: Clock

    def health(self) -> dict[str, Any]:
        """Raises Unavailable, with the cause, when the relay cannot work."""
        allowlist = self._allowlist_state()
        swept = self.heartbeats.get(self.heartbeats.key("sweep"))
        if swept is None:
            raise Unavailable("the sweeper has not finished a run yet")
        if (silent := self.clock() - swept.at) > SWEEPER_SILENCE:
            raise Unavailable(f"the sweeper has not finished a run for {duration(silent)}, so overdue work is waiting")
        return {
            "ok": True,
            "version": __version__,
            "swept_at": iso(swept.at),
            "allowlist": allowlist,
            "given_up": {store.kind: sum(1 for _ in islice(store.given_up(), MOST_GIVEN_UP)) for store in self.work},
        }

    def repos(self) -> dict[str, Any]:
        allowlist = self._allowlist_state()
        links = self.links.by_repo()
        backends = self.allowlists.current().backends
        return {
            "repos": [_repo(backend, links.get(backend.repo.lower())) for backend in backends],
            "allowlist": allowlist,
        }

    def jobs_of(self, repo: str, cursor: str | None) -> dict[str, Any]:
        backend = self.allowlists.current().find(repo)
        if backend is None:
            raise NotFound(f"{quoted(repo)} is not in the allowlist")
        if backend.level is Level.L1:
            raise Forbidden(f"{backend.repo} is at L1, whose results are not public")
        jobs, following = self.jobs.newest_first(backend.repo, cursor, PAGE_SIZE)
        return {"jobs": [job_row(job) for job in jobs], "next": following}

    def _allowlist_state(self) -> dict[str, Any]:
        good = self.allowlists.last_good()
        status = self.statuses.get(self.statuses.key("allowlist"))
        if good is None:
            cause = status.problem if status else "the first sweep has not run"
            raise Unavailable(f"no allowlist has been loaded: {cause}")
        return {
            "loaded_at": iso(good.loaded_at),
            "checked_at": iso_or_none(status.checked_at if status else None),
            "error": status.problem if status else None,
            "error_line": status.error_line if status else None,
            "warnings": good.allowlist.warnings,
        }


def _repo(backend: Backend, link: Link | None) -> dict[str, Any]:
    unreachable = {"since": iso_or_none(link.unreachable_since), "cause": link.cause} if link and link.cause else None
    return backend_row(backend) | {"formal_level": backend.level, "unreachable": unreachable}
