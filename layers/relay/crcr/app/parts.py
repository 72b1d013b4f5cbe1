"""The stores and adapters that services are made from. Each is opened when first used."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from crcr.app.platform import Clock, Platform
from crcr.callbacks.store import TurnedAways
from crcr.comparison.store import Outcomes
from crcr.config.store import Censuses, Configurations, Heartbeats, Mendings, SyncStatuses
from crcr.core.settings import PRIVATE_KEY, Settings
from crcr.dispatch.store import AccessChanges, Clicks, Dispatches, Events, LastDispatches, Reruns
from crcr.evaluator.job_log import InvalidCallbacks, Ledger
from crcr.evaluator.store import Evaluations, Scorecards
from crcr.github.store import Inspections, Links, Paces, Pauses, Refusals
from crcr.history.store import History, Incidents
from crcr.hud.store import RowLogs
from crcr.levels.read_levels import ReadStandings
from crcr.levels.store import Overrides
from crcr.pulls.store import ChangedFileLists, Comments, PullRequests
from crcr.pulls.waive import Waivers
from crcr.repos.store import Pins
from crcr.results.activity_store import Pulses
from crcr.results.self_run_store import Directory, SelfRuns
from crcr.results.store import Builds, CountedRunLists, Forwards, Gates, Jobs, Runs
from crcr.storage.records import WorkRecords
from crcr.storage.renames import Names
from crcr.storage.tables import Table, TableName
from crcr.tasks.enqueue import Nudges
from crcr.timeouts.store import TimeoutLookups
from crcr.webhooks.store import LogReadings, MissedWebhooks

if TYPE_CHECKING:
    from crcr.gate.read_gate import ReadGate
    from crcr.github.http import GitHubHttp
    from crcr.github.installations import Installations
    from crcr.github.ports import DeliveryLog, Downstream, People, Upstream
    from crcr.github.quota import UpstreamQuota

T = TypeVar("T")


class Once(Generic[T]):
    """`cached_property` with a lock, which it lost in Python 3.12: threads must share one set of caches."""

    _lock = threading.RLock()

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, parts: Any, owner: type) -> T:
        with self._lock:
            if self._name not in vars(parts):
                vars(parts)[self._name] = self._build(parts)
        part: T = vars(parts)[self._name]
        return part


def _store(shape: Callable[[Table, Clock, Callable[[], Names]], T], table: TableName) -> Once[T]:
    return Once(lambda parts: shape(parts.table(table), parts.clock, lambda: parts.configurations.names()))


class Parts:
    def __init__(self, settings: Settings, platform: Platform, clock: Clock = time.time) -> None:
        self.settings = settings
        self.clock = clock
        self.table: Callable[[TableName], Table] = cache(platform.table)
        self.nudges = Nudges(cache(platform.queue), clock)
        self.secret = platform.secret
        self.measure = platform.measure
        self.tell_operators = platform.tell_operators

    configurations = Once(lambda parts: Configurations(parts.table(TableName.LEVELS), parts.clock))
    sync_statuses = _store(SyncStatuses, TableName.LEVELS)
    heartbeats = _store(Heartbeats, TableName.LEVELS)
    history = _store(History, TableName.LEVELS)
    incidents = _store(Incidents, TableName.LEVELS)
    mendings = _store(Mendings, TableName.LEVELS)
    censuses = _store(Censuses, TableName.LEVELS)
    evaluations = _store(Evaluations, TableName.LEVELS)
    scorecards = _store(Scorecards, TableName.LEVELS)
    overrides = _store(Overrides, TableName.OVERRIDES)
    events = _store(Events, TableName.DISPATCHES)
    dispatches = _store(Dispatches, TableName.DISPATCHES)
    last_dispatches = _store(LastDispatches, TableName.DISPATCHES)
    clicks = _store(Clicks, TableName.DISPATCHES)
    reruns = _store(Reruns, TableName.DISPATCHES)
    pulls = _store(PullRequests, TableName.DISPATCHES)
    comments = _store(Comments, TableName.DISPATCHES)
    changed_files = _store(ChangedFileLists, TableName.DISPATCHES)
    access_changes = _store(AccessChanges, TableName.DISPATCHES)
    inspections = _store(Inspections, TableName.DISPATCHES)
    missed_webhooks = _store(MissedWebhooks, TableName.DISPATCHES)
    log_readings = _store(LogReadings, TableName.DISPATCHES)
    pins = _store(Pins, TableName.DISPATCHES)
    links = _store(Links, TableName.DISPATCHES)
    pauses = _store(Pauses, TableName.DISPATCHES)
    paces = _store(Paces, TableName.DISPATCHES)
    refusals = _store(Refusals, TableName.DISPATCHES)
    jobs = _store(Jobs, TableName.JOBS)
    runs = _store(Runs, TableName.JOBS)
    gates = _store(Gates, TableName.JOBS)
    counted_runs = _store(CountedRunLists, TableName.JOBS)
    pulses = _store(Pulses, TableName.JOBS)
    ledger = _store(Ledger, TableName.JOBS)
    invalid_callbacks = _store(InvalidCallbacks, TableName.JOBS)
    turned_away = _store(TurnedAways, TableName.JOBS)
    self_runs = _store(SelfRuns, TableName.JOBS)
    directory = _store(Directory, TableName.JOBS)
    outcomes = _store(Outcomes, TableName.JOBS)
    builds = _store(Builds, TableName.JOBS)
    timeout_lookups = _store(TimeoutLookups, TableName.JOBS)
    forwards = _store(Forwards, TableName.JOBS)
    row_logs = _store(RowLogs, TableName.JOBS)

    @property
    def work_stores(self) -> tuple[WorkRecords[Any], ...]:
        """Changes of level first, since pull requests may be blocked on them."""
        levels = self.overrides, self.configurations, self.mendings, self.censuses, self.incidents
        checks = (
            self.pulls,
            self.gates,
            self.counted_runs,
            self.jobs,
            self.runs,
            self.clicks,
            self.reruns,
            self.comments,
        )
        others = self.missed_webhooks, self.access_changes, self.pins, self.forwards, self.self_runs, self.evaluations
        return *levels, self.events, self.dispatches, *checks, *others, self.timeout_lookups

    @Once
    def read_standings(self) -> ReadStandings:
        return ReadStandings(self.configurations, self.overrides, self.clock, self.settings.hud_url is not None)

    @Once
    def quota(self) -> UpstreamQuota:
        from crcr.github.quota import UpstreamQuota

        stores = self.links, self.pauses, self.configurations
        return UpstreamQuota(self.settings.upstream_repo, *stores, self.read_standings, self.clock)

    @Once
    def waivers(self) -> Waivers:
        return Waivers(self.pulls, self.configurations, self.nudges)

    @Once
    def read_gate(self) -> ReadGate:
        from crcr.dispatch.apply_filters import ReadExclusion
        from crcr.dispatch.resend import ReadSending
        from crcr.gate.read_gate import ReadGate
        from crcr.runs.select_runs import SelectRuns

        sending, exclusion = ReadSending(self.events, self.dispatches, self.clock), ReadExclusion(self.changed_files)
        select_runs = SelectRuns(self.runs, self.pulls, self.gates, exclusion)
        return ReadGate(self.gates, self.pulls, self.jobs, self.runs, sending, exclusion, select_runs)

    @Once
    def github_http(self) -> GitHubHttp:
        from crcr.github.http import GitHubHttp

        return GitHubHttp(self.settings.api_url, self.clock)

    @Once
    def installations(self) -> Installations:
        from crcr.github.installations import Installations
        from crcr.github.pacing import PacedHttp

        return Installations(
            PacedHttp(self.github_http, self.pauses, self.quota.creation_limit, self.clock),
            app_id=self.settings.app_id,
            pem=partial(self.secret, *PRIVATE_KEY),
            upstream=self.settings.upstream_repo,
            links=self.links,
            pins=self.pins,
            refusals=self.refusals,
            measure=self.measure,
            clock=self.clock,
        )

    @Once
    def upstream(self) -> Upstream:
        from crcr.github.upstream import UpstreamClient

        s = self.settings
        return UpstreamClient(self.installations, s.upstream_repo, s.app_id, s.server_url, s.public_url)

    @Once
    def downstream(self) -> Downstream:
        from crcr.github.downstream import DownstreamClient

        return DownstreamClient(self.installations)

    @Once
    def delivery_log(self) -> DeliveryLog:
        from crcr.webhooks.delivery_log import GitHubDeliveryLog

        return GitHubDeliveryLog(self.installations)

    @Once
    def people(self) -> People:
        from crcr.github.people import GitHubPeople

        return GitHubPeople(self.github_http, self.installations, self.settings.upstream_repo, self.settings.admin_team)
