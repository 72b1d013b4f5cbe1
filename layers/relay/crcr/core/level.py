"""How far a downstream repo is trusted."""

from enum import StrEnum


class Level(StrEnum):
    """The names sort in order of rank."""

    L1 = "L1"
    L2 = "L2"
    L3 = "L3"
    L4 = "L4"
