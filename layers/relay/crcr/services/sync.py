"""Loads the allowlist from its source, and keeps the last good copy when that fails."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.domain.allowlist_reader import read_allowlist
from crcr.domain.configuration import GoodAllowlist, SyncStatus
from crcr.domain.errors import ConfigError, TooLarge, Unavailable
from crcr.log import logger
from crcr.ports.github import ConfigSource, File
from crcr.ports.platform import Clock
from crcr.stores.levels import Allowlists, SyncStatuses

NAME = "allowlist"


@dataclass(frozen=True)
class SyncAllowlist:
    source: ConfigSource
    allowlists: Allowlists
    statuses: SyncStatuses
    clock: Clock

    def __call__(self) -> None:
        now = self.clock()
        before = self.statuses.get(self.statuses.key(NAME))
        if before is None or before.source != self.source.name:
            before = SyncStatus(NAME, self.source.name, now)
        elif before.revision and now < before.checked_at + self.source.poll_seconds:
            return
        status = replace(before, checked_at=now, fetch_error=None)
        try:
            # A bad copy is read again each time, since an upgrade of the relay may have made it good.
            file = self.source.fetch(None if before.error else before.revision)
        except Unavailable as error:
            status = replace(status, fetch_error=f"could not read {self.source.name}: {error}")
        else:
            status = status if file is None else self._load(file, status)
        self.statuses.save(status)
        if status.problem and status.problem != before.problem:
            logger.error("The allowlist could not be loaded", error=status.problem)

    def _load(self, file: File, status: SyncStatus) -> SyncStatus:
        status = replace(status, revision=file.revision, error=None, error_line=None)
        try:
            allowlist = read_allowlist(file.content)
            good = self.allowlists.last_good()
            if good is None or good.allowlist != allowlist:
                self.allowlists.save(GoodAllowlist(allowlist, status.checked_at))
                logger.info("Loaded the allowlist", repos=len(allowlist.backends), warnings=allowlist.warnings)
        except ConfigError as error:
            return replace(status, error=str(error), error_line=error.line)
        except TooLarge as error:
            return replace(status, error=str(error))
        return status
