"""Callbacks that left no job. Senders stay green when reporting fails, so only the relay can tell anyone."""

import re

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain.callers import Sender
from crcr.domain.text import digest

UNTRUSTED_TRIGGER = "a token minted under"


class TurnedAway(Struct, frozen=True):
    """One sender's callbacks with one kind of fault."""

    sender: Sender
    answer: str  # `refused`, `ignored`, or `unconfirmed` in a cutover
    cause: str  # the latest
    first_at: float
    last_at: float
    count: int = 1

    @property
    def kind(self) -> str:
        """The same whichever ids and values the cause repeats."""
        return digest(self.sender.name.lower(), re.sub(r"\S*[0-9]\S*|'[^']*'", "", self.cause.partition(", not ")[0]))

    def after(self, earlier: "TurnedAway | None") -> "TurnedAway":
        return replace(self, first_at=earlier.first_at, count=earlier.count + 1) if earlier else self
