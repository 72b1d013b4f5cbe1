"""What the relay needs of a callback's token."""

from typing import Protocol

from crcr.providers.model import Caller, Sender


class Token(Protocol):
    """One whose signature has verified."""

    @property
    def sender(self) -> Sender: ...

    def caller(self) -> Caller:
        """Raises Unauthenticated or Forbidden."""
