"""How the App reaches each repo, and what GitHub refuses it."""

from msgspec import Struct

CREDENTIALS = "credentials"


class Link(Struct, frozen=True, omit_defaults=True):
    """How the App reaches a repo, or why it cannot."""

    repo: str
    installation_id: int | None = None
    unreachable_since: float | None = None
    cause: str | None = None


class Refusal(Struct, frozen=True):
    """GitHub turns down the App's credentials, or a permission on the upstream, until a person fixes it."""

    what: str
    cause: str | None  # None once it is fixed
