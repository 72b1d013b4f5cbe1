"""A check run as the relay wants it, and the write that gets it there."""

from enum import Enum, auto

import msgspec
from msgspec import Struct

from crcr.core.conclusion import Conclusion
from crcr.core.text import digest


class PostedCheck(Struct, frozen=True, omit_defaults=True):
    """What the relay last wrote to a check run."""

    id: int
    conclusion: Conclusion | None = None
    fingerprint: str = ""
    name_id: str | None = None


class Button(Struct, frozen=True):
    label: str
    description: str
    identifier: str


class Check(Struct, frozen=True):
    name: str
    external_id: str
    conclusion: Conclusion | None  # None while pending
    title: str
    summary: str
    text: str = ""
    details_url: str | None = None
    started_at: float | None = None
    completed_at: float | None = None
    buttons: tuple[Button, ...] = ()
    # Without a `details_url`: its page on the relay if that has a public address, and else this path on GitHub.
    page: str | None = None
    path_on_github: str | None = None

    def posted_as(self, check_run_id: int) -> PostedCheck:
        return PostedCheck(check_run_id, self.conclusion, digest(msgspec.json.encode(self).decode()), self._name_id)

    def only_rewords(self, posted: PostedCheck | None) -> bool:
        """Whether it would change just the words of a check that blocks nothing."""
        if posted is None or posted.name_id not in (None, self._name_id):
            # After a rename its older attempts take the new name, and would show if it did not.
            return False
        return self.conclusion is not None and self.conclusion.passes and self.conclusion is posted.conclusion

    @property
    def _name_id(self) -> str:
        return digest(self.name)[:6]


class FoundCheck(Struct, frozen=True):
    """A check run of ours, as GitHub lists it."""

    id: int
    conclusion: Conclusion | None
    summary: str
    external_id: str | None


class Identity(Struct, frozen=True):
    """How to find a record's check runs on GitHub after a lost answer."""

    head_sha: str
    mark: str  # stands in the summary
    replaced: Check  # for a pending run that another has taken over from
    former_names: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.replaced.name, *self.former_names


class Write(Enum):
    NOTHING = auto()
    CREATE = auto()
    UPDATE = auto()


def write_for(posted: PostedCheck | None, wanted: Check | None) -> Write:
    if wanted is None:
        return Write.NOTHING
    if posted is None or (posted.conclusion is not None and wanted.conclusion is None):
        # A completed check run cannot be reopened.
        return Write.CREATE
    return Write.NOTHING if posted == wanted.posted_as(posted.id) else Write.UPDATE
