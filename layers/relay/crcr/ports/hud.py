"""What the relay asks of PyTorch's HUD."""

from typing import Any, Protocol


class Hud(Protocol):
    def send(self, row: dict[str, Any]) -> bool:
        """False if it has the row already. Raises Unavailable."""
