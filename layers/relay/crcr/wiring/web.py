"""The web function's services."""

from crcr.ports.tables import TableName
from crcr.services.downgrade import Downgrades
from crcr.services.health import Health
from crcr.services.import_history import ImportHistory
from crcr.services.incidents import ManageIncidents
from crcr.services.maintainers import Maintainers
from crcr.services.scores import Scores
from crcr.services.status import Status
from crcr.stores.levels import RefusedCallers
from crcr.wiring.parts import Once, Parts


class WebServices:
    def __init__(self, p: Parts) -> None:
        self._parts = p
        self.health = Health(p.configurations, p.sync_statuses, p.heartbeats, p.refusals, p.work_stores, p.clock)
        self.status = Status(
            self.health, p.read_standings, p.links, p.jobs, p.gates, p.pulls, p.history, p.incidents, p.mendings
        )
        self.scores = Scores(p.scorecards, p.evaluations, p.ledger, p.read_standings)
        self.import_history = ImportHistory(p.jobs, p.ledger, p.history, p.configurations, p.clock)
        self.downgrades = Downgrades(p.overrides, p.configurations, p.nudges, p.clock)
        self.incidents = ManageIncidents(p.incidents, self.downgrades, p.configurations, p.nudges, p.clock)

    @Once
    def maintainers(self) -> Maintainers:
        """Apart, since a public read has no need of GitHub."""
        p = self._parts
        return Maintainers(p.people, RefusedCallers(p.table(TableName.LEVELS), p.clock))
