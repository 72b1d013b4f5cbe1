"""Lets the repo that now has a listed name take that entry over."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.config.store import Configurations
from crcr.core.errors import Stale
from crcr.core.log import logger
from crcr.core.repo_names import is_same_repo
from crcr.github.downstream import Downstream
from crcr.github.model import Link
from crcr.github.pins import Pin, RepoIdentity
from crcr.github.store import Links, Pins
from crcr.history.journal import CopyToHistory
from crcr.history.model import Act, Change, ChangeKind
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.model import Work


@dataclass(frozen=True)
class Accept:
    configurations: Configurations
    pins: Pins
    links: Links
    downstream: Downstream
    tasks: TaskQueue

    def __call__(self, repo: str, act: Act, repo_id: int | None) -> Pin:
        """`repo_id` is the one that the maintainer looked at."""
        name = self.configurations.current().allowlist.require(repo).repo
        held, seen = self.pins.of(name), self.downstream.identify(name)
        if seen is None and held and held.claimant:
            # A private repo without the App shows itself by its tokens alone.
            seen = RepoIdentity(held.claimant, name)
        if seen is None:
            raise Stale(f"GitHub shows the App no repo called {name}")
        if not is_same_repo(seen.full_name, name):
            raise Stale(f"{name} only leads to {seen.full_name}; put that name in the allowlist")
        if repo_id not in (None, seen.id):
            raise Stale(f"{name} has the id {seen.id}, not {repo_id}")
        if held and held.id == seen.id:
            return self.pins.see(name, seen)

        def accepted(pin: Pin, old: Pin | None) -> Pin:
            reason = f"{act.reason} (id {seen.id}{f', in place of {old.id}' if old else ''})"
            change = Change(ChangeKind.ACCEPTED, name, replace(act, reason=reason))
            work = (old.work if old else Work()).marked(act.at)
            return replace(pin, unrecorded=(*(old.unrecorded if old else ()), change), work=work)

        self.links.save(Link(name))
        pin = self.pins.move(name, seen, accepted)
        self.tasks.enqueue(self.pins, [pin])
        logger.info("Accepted a repo", repo=name, id=seen.id, by=act.by)
        return pin


@dataclass(frozen=True)
class RecordAcceptance(CopyToHistory[Pin]):
    store: Pins
