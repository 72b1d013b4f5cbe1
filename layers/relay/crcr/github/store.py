"""How the App reaches each repo, and each installation's budget of calls."""

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from crcr.github.budget import Budget
from crcr.github.model import Link, Refusal
from crcr.github.pins import Pin, PinnedId, RepoIdentity
from crcr.storage.records import OnePerRepo, Records
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class Links(OnePerRepo[Link]):
    table = TableName.DISPATCHES
    shape = Link
    partition = "links"

    def note_reached(self, repo: str) -> None:
        if (known := self.of(repo)) and known.cause:
            self.update(self.key(repo), lambda link: Link(link.repo, link.installation_id))

    def note_unreachable(self, repo: str, cause: str) -> float:
        """Returns since when it has been so."""
        now = self._clock()

        def note(link: Link | None) -> Link:
            link = link or Link(repo)
            return replace(link, cause=cause, unreachable_since=min(link.unreachable_since or now, now))

        return self.upsert(self.key(repo), note).unreachable_since or now


class Budgets(Records[Budget]):
    """They do not expire: the count of freed gates lasts as long as a downgrade."""

    table = TableName.DISPATCHES
    shape = Budget

    @staticmethod
    def key(installation: str) -> Key:
        return Key(f"pause#{installation}", "pause")

    def key_of(self, record: Budget) -> Key:
        return self.key(record.installation)

    def of(self, installation: str) -> Budget:
        return self.get(self.key(installation)) or Budget.unused(installation)

    def change(self, installation: str, change: Callable[[Budget], Budget]) -> Budget:
        return self.upsert(self.key(installation), lambda stored: change(stored or Budget.unused(installation)))


class Refusals(Records[Refusal]):
    table = TableName.DISPATCHES
    shape = Refusal

    def key_of(self, record: Refusal) -> Key:
        return Key("refusals", record.what)

    def clear(self, what: str) -> None:
        lifted = Refusal(what, None)
        self.update(self.key_of(lifted), lambda _: lifted)

    def in_force(self) -> dict[str, str]:
        return {each.what: each.cause for each in self._all_live(self._table.query("refusals")) if each.cause}


class _PinnedIds(Records[PinnedId]):
    table = TableName.DISPATCHES
    shape = PinnedId
    names_a_repo = True

    def key_of(self, record: PinnedId) -> Key:
        return Key(Pins.partition, f"id#{record.id}")


class Pins(OnePerRepo[Pin], TaskStore[Pin]):
    """They have a partition to themselves, since it is all that the callback function may write in their table."""

    table = TableName.DISPATCHES
    shape = Pin
    partition = "pins"
    prefix = "repo#"
    kind = "pin"

    def with_id(self, repo_id: int) -> Pin | None:
        pinned = self._ids.get(self._ids.key_of(PinnedId(repo_id, "")))
        pin = self.of(pinned.repo) if pinned else None
        return pin if pin and pin.id == repo_id else None

    def see(self, repo: str, seen: RepoIdentity) -> Pin:
        """Notes which repo was found for an entry. The first is pinned, and any other is a claimant."""

        def noted(pin: Pin | None) -> Pin:
            if pin is None:
                return self._pinned(repo, seen)
            return replace(pin, name=seen.full_name) if pin.id == seen.id else replace(pin, claimant=seen.id)

        return self.upsert(self.key(repo), noted)

    def move(self, repo: str, seen: RepoIdentity, change: Callable[[Pin, Pin | None], Pin]) -> Pin:
        """`change` is given the new pin and the old."""
        return self.upsert(self.key(repo), lambda old: change(self._pinned(repo, seen), old))

    def _pinned(self, repo: str, seen: RepoIdentity) -> Pin:
        self._ids.save(PinnedId(seen.id, repo))
        return Pin(delivery_id="pin", repo=repo, id=seen.id, name=seen.full_name)

    @cached_property
    def _ids(self) -> _PinnedIds:
        return _PinnedIds(self._storage)
