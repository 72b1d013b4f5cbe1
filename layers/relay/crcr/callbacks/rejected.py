"""Callbacks that left no job. Senders stay green when reporting fails, so only the relay can tell anyone."""

import re

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.text import digest
from crcr.providers.callers import Sender


class RejectedCallback(Struct, frozen=True):
    """One sender's callbacks with one kind of fault."""

    sender: Sender
    answer: str  # `refused`, `ignored`, or `unconfirmed` in a cutover
    cause: str  # the latest
    first_at: float
    last_at: float
    count: int = 1
    rule: str | None = None  # the cause without the value that broke it, where it repeats one
    untrusted: bool = False  # its token was minted under a trigger that strangers can set off

    @property
    def kind(self) -> str:
        """The same whichever ids and values the cause repeats."""
        return digest(self.sender.name.lower(), re.sub(r"\S*[0-9]\S*|'[^']*'", "", self.rule or self.cause))

    def after(self, earlier: "RejectedCallback | None") -> "RejectedCallback":
        return replace(self, first_at=earlier.first_at, count=earlier.count + 1) if earlier else self
