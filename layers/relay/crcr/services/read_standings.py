"""Reads every repo's standing as it is now."""

from dataclasses import dataclass

from crcr.domain.standings import Standings
from crcr.ports.platform import Clock
from crcr.stores.levels import Configurations
from crcr.stores.overrides import Overrides


@dataclass(frozen=True)
class ReadStandings:
    configurations: Configurations
    overrides: Overrides
    clock: Clock
    has_hud: bool

    def __call__(self) -> Standings:
        return Standings(self.configurations.current(), self.overrides.all(), self.clock(), self.has_hud)
