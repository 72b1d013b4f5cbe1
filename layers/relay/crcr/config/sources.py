"""Where a configuration file comes from."""

from typing import Protocol

from msgspec import Struct

from crcr.history.model import Act


class File(Struct, frozen=True):
    content: bytes
    revision: str


class ConfigSource(Protocol):
    name: str
    poll_seconds: float

    def fetch(self, known_revision: str | None) -> File | None:
        """None if the file is unchanged. Raises Unavailable."""

    def last_edit(self, now: float) -> Act:
        """As far as can be known. It never fails."""


class NoFile:
    """Stands for an optional file that is not configured, so that dropping the setting brings the defaults back."""

    name = "the defaults"
    poll_seconds = 3_600.0

    def fetch(self, known_revision: str | None) -> File | None:
        return None if known_revision else File(b"", "none")

    def last_edit(self, now: float) -> Act:
        return Act("crcr", now, "no file is configured")
