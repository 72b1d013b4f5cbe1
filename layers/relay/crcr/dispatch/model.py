"""One event on its way to one repo, and the relay's standing with that repo."""

from enum import StrEnum

from msgspec import Struct

from crcr.core.times import MINUTE
from crcr.tasks.model import Workable
from crcr.webhooks.events import Subject

# GitHub answers 404 for a moment after an installation changes, so a repo is not written off at once.
UNREACHABLE_GRACE = 10 * MINUTE
CREDENTIALS = "credentials"


class Fate(StrEnum):
    QUEUED = "queued"
    RETRYING = "retrying"
    GIVEN_UP = "given_up"
    SENT = "sent"
    FILTERED = "filtered"
    SUPERSEDED = "superseded"
    PAUSED = "paused"
    NOT_SUBSCRIBED = "not_subscribed"


class Dispatch(Workable, frozen=True, kw_only=True):
    repo: str
    subject: Subject
    sent_at: float | None = None
    dropped: Fate | None = None  # why it was not sent, or not sent again
    exclusion: str | None = None  # what its filters said
    was_replayed: bool = False
    policy_version: int = 0  # the one in force when it was sent
    order: float | None = None  # stands for its time among its commit's dispatches, if the clock had gone back

    @property
    def fate(self) -> Fate:
        if self.dropped or self.sent_at is not None:
            return self.dropped or Fate.SENT
        if self.work.given_up_at is not None:
            return Fate.GIVEN_UP
        return Fate.RETRYING if self.work.last_error else Fate.QUEUED

    @property
    def dispatched_at(self) -> float | None:
        """When the repo got it, or may have: a fast workflow reports before GitHub has answered the call."""
        if self.sent_at is None and self.work.is_unsettled:
            return self.work.in_doubt_since or self.work.attempted_at
        return self.sent_at


class LastDispatch(Struct, frozen=True):
    """When a repo was last sent a commit. It never goes back, though the clock may."""

    head_sha: str
    repo: str
    at: float


class Link(Struct, frozen=True, omit_defaults=True):
    """How the App reaches a repo, or why it cannot."""

    repo: str
    installation_id: int | None = None
    unreachable_since: float | None = None
    cause: str | None = None


class Refusal(Struct, frozen=True):
    """GitHub turns down the App's credentials, or a permission on the upstream, until a person mends it."""

    what: str
    cause: str | None  # None once it is mended
