"""The stored state of the configuration sync."""

from msgspec import Struct

from crcr.domain.allowlist import Allowlist


class GoodAllowlist(Struct, frozen=True):
    """The last allowlist that could be read."""

    allowlist: Allowlist
    loaded_at: float


class SyncStatus(Struct, frozen=True, omit_defaults=True):
    """How the latest attempt to load a file went."""

    name: str
    source: str
    checked_at: float
    revision: str | None = None  # of the copy last fetched, good or bad
    error: str | None = None  # what is wrong in that copy
    error_line: int | None = None
    fetch_error: str | None = None

    @property
    def problem(self) -> str | None:
        return self.fetch_error or self.error


class Heartbeat(Struct, frozen=True):
    name: str
    at: float
