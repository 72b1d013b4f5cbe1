"""Loads a configuration file from its source, and keeps the last good copy when that fails."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from msgspec.structs import replace

from crcr.config.allowlist_reader import read_allowlist
from crcr.config.blank_files import refuse_if_blanked
from crcr.config.follow_renames import FollowRenames
from crcr.config.model import Configuration, SyncStatus
from crcr.config.pipelines_reader import read_pipelines
from crcr.config.policy_reader import read_policy
from crcr.config.sources import ConfigSource, File, NoFile
from crcr.config.store import Configurations, SyncStatuses
from crcr.core.clock import Clock, is_recent
from crcr.core.errors import ConfigError, GitHubError, TooLarge, Unavailable
from crcr.core.log import logger
from crcr.providers.pipelines import Pipelines
from crcr.tasks.enqueue import TaskQueue

Edit = Callable[[Configuration], Configuration]


def allowlist_edit(renames: FollowRenames, content: bytes, source: ConfigSource, now: float) -> Edit:
    allowlist, names = renames(read_allowlist(content))
    edit = cache(partial(source.last_edit, now))
    return partial(Configuration.with_allowlist, allowlist=allowlist, names=names, now=now, edit=edit)


def pipelines_edit(renames: FollowRenames, content: bytes, source: ConfigSource, now: float) -> Edit:
    pipelines = Pipelines(has_file=False) if isinstance(source, NoFile) else read_pipelines(content)
    listed_as = renames.listed_as(pipelines.repos)
    return lambda stored: stored.with_new_names(listed_as, now).with_pipelines(pipelines, now)


def policy_edit(renames: FollowRenames, content: bytes, _source: ConfigSource, now: float) -> Edit:
    policy = read_policy(content)
    listed_as = renames.listed_as(policy.repos)
    return lambda stored: stored.with_new_names(listed_as, now).with_policy(policy, now)


@dataclass(frozen=True)
class Sync:
    name: str
    source: ConfigSource
    edit_for: Callable[[bytes, ConfigSource, float], Edit]
    configurations: Configurations
    statuses: SyncStatuses
    tasks: TaskQueue
    clock: Clock

    def __call__(self) -> bool:
        """False while the file is wrong or out of reach."""
        now = self.clock()
        before = self.statuses.get(self.statuses.key(self.name))
        if before is None or before.source != self.source.name:
            before = SyncStatus(self.name, self.source.name, now, never_loaded=True)
        elif before.revision and is_recent(before.checked_at, self.source.poll_seconds, now):
            return before.problem is None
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
            logger.error(f"The {self.name} could not be loaded", error=status.problem)
        return status.problem is None

    def _load(self, file: File, before: SyncStatus) -> SyncStatus:
        status = replace(before, revision=file.revision, error=None, error_line=None)
        try:
            if not isinstance(self.source, NoFile) and (good := self.configurations.get(self.configurations.KEY)):
                refuse_if_blanked(self.name, file.content, good)
            edit = self.edit_for(file.content, self.source, status.checked_at)
            configuration = self.configurations.upsert(
                self.configurations.KEY, lambda stored: edit(stored or Configuration(delivery_id="configuration"))
            )
        except ConfigError as error:
            return replace(status, error=str(error), error_line=error.line)
        except GitHubError as error:
            return replace(before, fetch_error=f"could not ask whether a new entry is a renamed repo: {error}")
        except TooLarge as error:
            return replace(status, error=str(error))
        self.tasks.enqueue(self.configurations, [configuration])
        logger.info(f"Loaded the {self.name}", source=self.source.name)
        return replace(status, never_loaded=False)
