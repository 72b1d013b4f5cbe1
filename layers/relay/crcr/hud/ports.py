"""What the relay asks of PyTorch's HUD."""

from typing import Any, Protocol

from crcr.hud.rows import Attachment


class Hud(Protocol):
    def send(self, row: dict[str, Any]) -> bool:
        """False if the row was completed before, and keeps what it had. Raises Unavailable."""

    def attach(self, late_report: dict[str, Any]) -> Attachment:
        """For a request with one verdict. Raises Unavailable."""
