"""The web function's services."""

from functools import partial

from crcr.api.maintainers import Maintainers
from crcr.api.scorecards import Scores
from crcr.api.status import Status
from crcr.app.parts import Once, Parts
from crcr.config.store import Rations
from crcr.core.settings import CLIENT_SECRET
from crcr.dashboard.backend_pages import Dashboard
from crcr.dashboard.page_versions import PageVersions
from crcr.dashboard.pull_page import PullPage
from crcr.dashboard.read_grid import ReadGrid
from crcr.dashboard.read_self_runs import ReadSelfRuns
from crcr.diagnostics.diagnose import Diagnose
from crcr.diagnostics.explain import Explain
from crcr.diagnostics.health import Health
from crcr.diagnostics.inspector import GitHubInspector
from crcr.diagnostics.replay import Replay
from crcr.evaluator.import_history import ImportHistory
from crcr.github.sign_in import GitHubSignIn
from crcr.levels.downgrade import Downgrades
from crcr.levels.manage_incidents import ManageIncidents
from crcr.repos.accept import Accept
from crcr.storage.tables import TableName


class WebServices:
    def __init__(self, p: Parts) -> None:
        self._parts = p
        self.health = Health(
            p.configurations, p.sync_statuses, p.heartbeats, p.refusals, p.log_readings, p.work_stores, p.quota, p.clock
        )
        self.status = Status(
            self.health,
            p.read_standings,
            p.links,
            p.pins,
            p.pulses,
            p.jobs,
            p.gates,
            p.pulls,
            p.history,
            p.incidents,
            p.mendings,
            p.quota,
        )
        self.scores = Scores(p.scorecards, p.evaluations, p.ledger, p.read_standings)
        self.import_history = ImportHistory(
            p.jobs, p.ledger, p.pulses, p.history, p.self_runs, p.configurations, p.nudges, p.clock
        )
        self.read_self_runs = ReadSelfRuns(p.self_runs, p.jobs, p.read_standings)
        self.replay = Replay(p.work_stores, p.gates, p.nudges)
        self.explain = Explain(p.read_standings, p.read_gate, p.pulls, p.dispatches, p.jobs)
        read_grid = ReadGrid(p.jobs, p.runs)
        self.page_versions = PageVersions(p.read_standings, p.pulses, p.incidents, p.gates, p.pulls)
        self.pull_page = PullPage(p.read_standings, read_grid, p.read_gate, p.jobs, p.pulls, p.incidents)
        self.dashboard = Dashboard(
            self.health,
            p.read_standings,
            read_grid,
            self.read_self_runs,
            p.links,
            p.pins,
            p.pulses,
            p.scorecards,
            p.evaluations,
            p.history,
            p.incidents,
            p.jobs,
        )
        self.downgrades = Downgrades(p.overrides, p.configurations, p.nudges, p.clock, p.quota)
        self.incidents = ManageIncidents(p.incidents, self.downgrades, p.configurations, p.nudges, p.clock)

    @Once
    def maintainers(self) -> Maintainers:
        """Apart, since a public read has no need of GitHub."""
        p = self._parts
        return Maintainers(p.people, Rations(p.table(TableName.LEVELS), p.clock, "refused"))

    @Once
    def inspector(self) -> GitHubInspector:
        return GitHubInspector(self._parts.installations, self._parts.github_http, self._parts.clock)

    @Once
    def diagnose(self) -> Diagnose:
        p = self._parts
        rations = Rations(p.table(TableName.LEVELS), p.clock, "inspections")
        stores = p.pins, p.pulls, p.dispatches, p.pulses, p.turned_away
        return Diagnose(
            p.settings.upstream_repo, self.health, p.read_standings, self.inspector, p.inspections, rations, *stores
        )

    @Once
    def accept(self) -> Accept:
        p = self._parts
        return Accept(p.configurations, p.pins, p.links, p.downstream, p.nudges)

    @Once
    def sign_in(self) -> GitHubSignIn:
        settings = self._parts.settings
        client_id = settings.required("GITHUB_APP_CLIENT_ID", "the GitHub App's client id, for signing in")
        return GitHubSignIn(settings.server_url, client_id, partial(self._parts.secret, *CLIENT_SECRET))
