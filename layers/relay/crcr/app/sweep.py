"""The sweep function, which a schedule starts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from crcr.app.tasks import task_factories
from crcr.app.wiring import Relay
from crcr.config.follow_renames import FollowRenames
from crcr.config.github_file import GitHubFile
from crcr.config.local_file import LocalFile
from crcr.config.sources import ConfigSource, NoFile
from crcr.config.store import Configurations, SyncStatuses
from crcr.config.sync import Sync, allowlist_edit, pipelines_edit, policy_edit
from crcr.core.metrics import Meter
from crcr.core.settings import BlobUrl
from crcr.github.installations import Installations
from crcr.resync.request import RequestResync
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.heartbeats import Heartbeats
from crcr.tasks.store import TaskStores
from crcr.tasks.sweep import Sweep
from crcr.webhooks.find_missed import FindMissedWebhooks


def create(relay: Relay) -> Callable[[dict[str, Any], LambdaContext], None]:
    relay.provide({**task_factories(relay), Sweep: partial(_sweep, relay)})
    return lambda event, context: relay[Sweep]()


def _sweep(relay: Relay) -> Sweep:
    settings, renames, tasks = relay.settings, relay[FollowRenames], relay[TaskQueue]
    # The policy first: when one commit changes both, a new L4 repo must meet its required workflows.
    files = (
        ("policy", settings.policy_source, partial(policy_edit, renames)),
        ("allowlist", settings.allowlist_source, partial(allowlist_edit, renames)),
        ("ci_providers", settings.providers_source, partial(pipelines_edit, renames)),
    )
    syncs = [
        Sync(name, _source(relay, location), edit, relay[Configurations], relay[SyncStatuses], tasks, relay.clock)
        for name, location, edit in files
    ]
    chores: list[Callable[[], bool]] = [*syncs, renames.follow_renames, relay[FindMissedWebhooks]]
    return Sweep(relay[TaskStores], chores, relay[Heartbeats], relay[RequestResync], tasks, relay[Meter], relay.clock)


def _source(relay: Relay, location: BlobUrl | Path | None) -> ConfigSource:
    if isinstance(location, BlobUrl):
        return GitHubFile(location, relay[Installations], relay.settings.upstream_repo)
    return NoFile() if location is None else LocalFile(location)
