"""In the Dispatches table: which repo each entry of the allowlist stands for.

They have a partition to themselves, since it is all that the callback function may write in that table.
"""

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from crcr.github.pins import Pin, PinnedId, RepoIdentity
from crcr.storage.records import OnePerRepo, Records, WorkRecords
from crcr.storage.tables import Key


class _PinnedIds(Records[PinnedId]):
    shape = PinnedId
    names_a_repo = True

    def key_of(self, record: PinnedId) -> Key:
        return Key(Pins.partition, f"id#{record.id}")


class Pins(OnePerRepo[Pin], WorkRecords[Pin]):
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
        return _PinnedIds(self._table, self._clock, self._names)
