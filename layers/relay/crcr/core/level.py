"""How far a downstream repo is trusted."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta


class Level(StrEnum):
    """They compare by rank. Only a downgrade can pause a repo."""

    PAUSED = "paused"
    L1 = "L1"
    L2 = "L2"
    L3 = "L3"
    L4 = "L4"

    @classmethod
    def for_unknown(cls) -> "Level":
        """It is still sent events and shown, and blocks nobody."""
        return cls.L2

    def __lt__(self, other: str) -> bool:
        return _RANKS[self] < _RANKS[other]

    def __le__(self, other: str) -> bool:
        return _RANKS[self] <= _RANKS[other]

    def __gt__(self, other: str) -> bool:
        return _RANKS[self] > _RANKS[other]

    def __ge__(self, other: str) -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS: dict[str, int] = {level: rank for rank, level in enumerate(Level)}

FORMAL_LEVELS = Level.L1, Level.L2, Level.L3, Level.L4
DOWNGRADE_LEVELS = Level.PAUSED, Level.L1, Level.L2, Level.L3

# For the API's description.
FormalLevel = Annotated[Level, Meta(extra_json_schema={"enum": list(map(str, FORMAL_LEVELS))})]
