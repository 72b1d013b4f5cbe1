"""Temporary downgrades and incidents."""

from crcr.core.times import WEEK
from crcr.levels.incidents import Incident
from crcr.levels.overrides import MAINTAINER, Override
from crcr.storage.tables import Key, TableName
from crcr.tasks.store import TaskStore


class Overrides(TaskStore[Override]):
    """They are few, and are read whole and uncached, so that a downgrade holds at once."""

    table = TableName.OVERRIDES
    shape = Override
    kind = "override"
    bears_on_checks = True
    names_a_repo = True
    has_deadlines = True

    def key(self, repo: str, setter: str = MAINTAINER) -> Key:
        return Key("overrides", f"{setter}#{self._filed(repo)}")

    def key_of(self, record: Override) -> Key:
        return self.key(record.repo, record.setter)

    def _expires_at(self, record: Override) -> float:
        """It outlives its end, since the gate's deadline runs from the latest restore."""
        return record.until + 5 * WEEK

    def all(self) -> list[Override]:
        return list(self._all_live(self._table.query("overrides")))


class Incidents(TaskStore[Incident]):
    table = TableName.LEVELS
    shape = Incident
    kind = "incident"

    @staticmethod
    def key(incident_id: str) -> Key:
        return Key("incidents", incident_id)

    def key_of(self, record: Incident) -> Key:
        return self.key(record.id)

    def all(self) -> list[Incident]:
        """Newest first."""
        return sorted(self._all_live(self._table.query("incidents")), key=lambda incident: -incident.since)

    def periods(self) -> tuple[tuple[float, float], ...]:
        return tuple((incident.since, incident.until) for incident in self.all() if not incident.withdrawn)
