"""The sweep function's parts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from crcr.app.parts import Parts
from crcr.config.follow_renames import Relist
from crcr.config.github_file import GitHubFile
from crcr.config.local_file import LocalFile
from crcr.config.sync import NoFile, Sync, allowlist_edit, pipelines_edit, policy_edit
from crcr.core.settings import BlobUrl
from crcr.github.ports import ConfigSource
from crcr.resync.level_changes import AskForMending
from crcr.tasks.sweep import Sweep
from crcr.webhooks.find_missed import FindMissedWebhooks


def sweep(p: Parts) -> Sweep:
    relist = Relist(p.configurations, p.pins, p.downstream, p.nudges, p.clock)
    # The policy first: when one commit changes both, a new L4 repo must meet its required workflows.
    files = (
        ("policy", p.settings.policy_source, partial(policy_edit, relist)),
        ("allowlist", p.settings.allowlist_source, partial(allowlist_edit, relist)),
        ("ci_providers", p.settings.providers_source, partial(pipelines_edit, relist)),
    )
    syncs = [
        Sync(name, _source(p, location), edit_for, p.configurations, p.sync_statuses, p.nudges, p.clock)
        for name, location, edit_for in files
    ]
    stores = p.log_readings, p.missed_webhooks, p.refusals
    find_missed = FindMissedWebhooks(p.settings.upstream_repo, *stores, p.delivery_log, p.downstream, p.nudges, p.clock)
    chores: list[Callable[[], bool]] = [*syncs, relist.follow_renames, find_missed]
    ask_for_mending = AskForMending(p.mendings, p.nudges, p.clock)
    return Sweep(p.work_stores, chores, p.heartbeats, ask_for_mending, p.nudges, p.measure, p.clock)


def _source(p: Parts, location: BlobUrl | Path | None) -> ConfigSource:
    if isinstance(location, BlobUrl):
        return GitHubFile(location, p.installations, p.settings.upstream_repo)
    return NoFile() if location is None else LocalFile(location)
