"""Which repo an entry of the allowlist stands for. A name can pass to a stranger; GitHub's id cannot."""

from msgspec import Struct

from crcr.config.allowlist import Allowlist
from crcr.core.errors import ConfigError
from crcr.history.model import Journaled


class RepoIdentity(Struct, frozen=True):
    id: int
    full_name: str


class Pin(Journaled, frozen=True, kw_only=True):
    """It is due when an acceptance has yet to reach the history."""

    repo: str  # as it is listed
    id: int
    name: str  # on GitHub, as last seen
    claimant: int | None = None  # another repo that was seen under the listed name
    access_changed_at: float = 0  # tokens from before this are dropped, in every process

    @property
    def renamed_to(self) -> str | None:
        return None if self.name.lower() == self.repo.lower() else self.name

    @property
    def takeover(self) -> str:
        return (
            f"{self.repo} is now another repo (id {self.claimant}) than the one that was listed (id {self.id}); "
            f"a CI maintainer can accept it with `crcr accept {self.repo}`"
        )


class PinnedId(Struct, frozen=True):
    """Leads from an id to the entry that it was last pinned to."""

    id: int
    repo: str


def handed_on(before: Allowlist, after: Allowlist, pins: dict[str, Pin]) -> dict[str, str]:
    """The entries that an edit hands to another listed repo, which has taken their name, with its old one.

    The edit must show that it means so: the first repo is listed by its new name too, and the second one's old entry
    has gone or the level has changed. Anything less needs `crcr accept`.
    """
    holders = {pin.name.lower(): pin.repo for pin in pins.values() if pin.renamed_to and before.find(pin.repo)}
    old_names = {}
    for entry in after.backends:
        own, holder, level = pins.get(entry.repo.lower()), holders.get(entry.repo.lower()), before.level_of(entry.repo)
        is_vacated = level is not None and own is not None and own.renamed_to and after.find(own.name)
        if holder and is_vacated and (level != entry.level or not after.find(holder)):
            old_names[entry.repo] = holder
    for name, holder in old_names.items():
        if after.find(holder) and holder.lower() not in map(str.lower, old_names):
            raise ConfigError(
                f"{name} is now the name of the repo that is listed as {holder}, so it is not clear whose level is "
                "meant; give both repos their new names in one edit, with the levels that they have"
            )
    return old_names
