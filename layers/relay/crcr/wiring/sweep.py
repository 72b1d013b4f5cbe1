"""The sweep function's parts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from crcr.adapters.github.config_file import GitHubFile
from crcr.adapters.local_file import LocalFile
from crcr.ports.github import ConfigSource
from crcr.services.announce import AskForMending
from crcr.services.find_missed import FindMissedWebhooks
from crcr.services.relist import Relist
from crcr.services.sweep import Sweep
from crcr.services.sync import NoFile, Sync, allowlist_edit, pipelines_edit, policy_edit
from crcr.settings import BlobUrl
from crcr.wiring.parts import Parts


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
