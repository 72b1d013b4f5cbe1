"""Which repo an entry of the allowlist stands for. A name can pass to a stranger; GitHub's id cannot."""

from msgspec import Struct

from crcr.core.repo_names import is_same_repo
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
        return None if is_same_repo(self.name, self.repo) else self.name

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
