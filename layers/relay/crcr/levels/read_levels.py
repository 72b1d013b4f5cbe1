"""Reads every repo's standing as it is now."""

from dataclasses import dataclass

from crcr.app.platform import Clock
from crcr.config.store import Configurations
from crcr.levels.effective_level import Standings
from crcr.levels.store import Overrides


@dataclass(frozen=True)
class ReadStandings:
    configurations: Configurations
    overrides: Overrides
    clock: Clock
    has_hud: bool

    def __call__(self) -> Standings:
        return Standings(self.configurations.current(), self.overrides.all(), self.clock(), self.has_hud)
