"""Reads every repo's effective level as it is now."""

from dataclasses import dataclass

from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.settings import Settings
from crcr.levels.effective_level import Levels
from crcr.levels.store import Overrides


@dataclass(frozen=True)
class ReadLevels:
    configurations: Configurations
    overrides: Overrides
    settings: Settings
    clock: Clock

    def __call__(self, *, with_overrides: bool = True) -> Levels:
        rules, overrides = self.configurations.current(), self.overrides.all() if with_overrides else ()
        return Levels(rules, overrides, self.clock(), self.settings.hud_url is not None)
