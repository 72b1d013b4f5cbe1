"""Wires adapters to services, lazily, so that each function imports and opens only what it uses."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from crcr.ports.platform import Clock, Platform
from crcr.ports.tables import Table, TableName
from crcr.services.nudges import Nudges
from crcr.services.worker import Step, Worker
from crcr.settings import BlobUrl, Settings
from crcr.stores.dispatches import Dispatches, Events, Links, Pauses, PullRequests
from crcr.stores.jobs import Counters, Jobs, Runs
from crcr.stores.levels import Allowlists, Heartbeats, SyncStatuses
from crcr.stores.records import Records, WorkRecords

if TYPE_CHECKING:
    from crcr.adapters.github.installations import Installations
    from crcr.ports.github import ConfigSource, GitHub
    from crcr.services.ingest import Ingest
    from crcr.services.record import Record
    from crcr.services.status import Status
    from crcr.services.sweep import Sweep

WEBHOOK_SECRET = "GITHUB_APP_SECRET", "the GitHub App's webhook secret"
PRIVATE_KEY = "GITHUB_APP_PRIVATE_KEY", "the GitHub App's private key, as PEM text"

T = TypeVar("T")
R = TypeVar("R", bound=Records[Any])


class _Once(Generic[T]):
    """`cached_property` with a lock, which it lost in Python 3.12: threads must share one set of caches."""

    _lock = threading.RLock()

    def __init__(self, build: Callable[[Relay], T]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, relay: Relay, owner: type) -> T:
        with self._lock:
            if self._name not in vars(relay):
                vars(relay)[self._name] = self._build(relay)
        part: T = vars(relay)[self._name]
        return part


def _store(shape: type[R], table: TableName) -> _Once[R]:
    return _Once(lambda relay: shape(relay.table(table), relay.clock))


class Relay:
    def __init__(self, settings: Settings, platform: Platform, clock: Clock = time.time) -> None:
        self.settings = settings
        self.clock = clock
        self.table: Callable[[TableName], Table] = cache(platform.table)
        self.nudges = Nudges(cache(platform.queue), clock)
        self.worker = Worker(self.nudges, clock)
        self._secret = platform.secret

    @classmethod
    def on_aws(cls) -> Relay:
        from crcr.adapters.aws import AwsPlatform

        settings = Settings(os.environ)
        return cls(settings, AwsPlatform(settings))

    allowlists = _store(Allowlists, TableName.LEVELS)
    sync_statuses = _store(SyncStatuses, TableName.LEVELS)
    heartbeats = _store(Heartbeats, TableName.LEVELS)
    events = _store(Events, TableName.DISPATCHES)
    dispatches = _store(Dispatches, TableName.DISPATCHES)
    pulls = _store(PullRequests, TableName.DISPATCHES)
    links = _store(Links, TableName.DISPATCHES)
    pauses = _store(Pauses, TableName.DISPATCHES)
    jobs = _store(Jobs, TableName.JOBS)
    runs = _store(Runs, TableName.JOBS)

    @property
    def work_stores(self) -> tuple[WorkRecords[Any], ...]:
        return self.events, self.dispatches, self.pulls, self.jobs, self.runs

    @_Once
    def installations(self) -> Installations:
        from crcr.adapters.github.http import GitHubHttp
        from crcr.adapters.github.installations import Installations
        from crcr.adapters.github.pacing import PacedHttp

        http = PacedHttp(GitHubHttp(self.settings.api_url, self.clock), self.pauses, self.clock)
        return Installations(http, self.settings.app_id, partial(self._secret, *PRIVATE_KEY), self.links, self.clock)

    @_Once
    def github(self) -> GitHub:
        from crcr.adapters.github.client import GitHubClient

        return GitHubClient(self.installations, self.settings.upstream_repo, self.settings.app_id)

    @_Once
    def ingest(self) -> Ingest:
        from crcr.services.ingest import Ingest

        secret = partial(self._secret, *WEBHOOK_SECRET)
        return Ingest(self.settings.upstream_repo, secret, self.events, self.nudges, self.clock)

    @_Once
    def record(self) -> Record:
        from crcr.adapters.oidc import ActionsTokens
        from crcr.services.record import Record

        return Record(
            identify=ActionsTokens(self.settings.oidc_issuer, self.settings.oidc_audience, self.clock).identify,
            allowlists=self.allowlists,
            events=self.events,
            dispatches=self.dispatches,
            jobs=self.jobs,
            runs=self.runs,
            counters=Counters(self.table(TableName.JOBS)),
            nudges=self.nudges,
            clock=self.clock,
        )

    @_Once
    def dispatch_steps(self) -> tuple[Step[Any], ...]:
        from crcr.services.deliver import Deliver
        from crcr.services.fan_out import FanOut

        return (
            FanOut(
                self.events,
                self.pulls,
                self.dispatches,
                self.allowlists,
                self.github,
                self.nudges,
                self.clock,
            ),
            Deliver(self.dispatches, self.events, self.pulls, self.links, self.allowlists, self.github, self.clock),
        )

    @_Once
    def report_steps(self) -> tuple[Step[Any], ...]:
        from crcr.services.report import ReportJob, ReportPullRequest
        from crcr.services.watch import WatchRun

        return (
            ReportJob(self.jobs, self.runs, self.pulls, self.allowlists, self.github, self.nudges, self.clock),
            ReportPullRequest(self.pulls, self.jobs, self.allowlists, self.nudges),
            WatchRun(self.runs, self.jobs, self.github, self.nudges, self.clock),
        )

    @_Once
    def sweep(self) -> Sweep:
        from crcr.services.sweep import Sweep
        from crcr.services.sync import SyncAllowlist

        source = self._config_source(self.settings.allowlist_source)
        syncs = [SyncAllowlist(source, self.allowlists, self.sync_statuses, self.clock)]
        return Sweep(self.work_stores, syncs, self.heartbeats, self.nudges, self.clock)

    @_Once
    def status(self) -> Status:
        from crcr.services.status import Status

        return Status(
            self.allowlists,
            self.sync_statuses,
            self.heartbeats,
            self.links,
            self.jobs,
            self.work_stores,
            self.clock,
        )

    def _config_source(self, location: BlobUrl | Path) -> ConfigSource:
        from crcr.adapters.github.config_file import GitHubFile
        from crcr.adapters.local_file import LocalFile

        if isinstance(location, Path):
            return LocalFile(location)
        return GitHubFile(location, self.installations, self.settings.upstream_repo)
