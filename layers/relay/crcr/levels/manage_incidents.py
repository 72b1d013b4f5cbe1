"""Declares, ends and withdraws upstream incidents."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.errors import Malformed, NotFound
from crcr.core.level import Level
from crcr.core.text import digest, quoted
from crcr.core.times import MINUTE, duration
from crcr.history.journal import CopyToHistory
from crcr.history.model import ALL_REPOS, Act
from crcr.levels.downgrade import Downgrades
from crcr.levels.incidents import Incident
from crcr.levels.store import Incidents
from crcr.tasks.enqueue import TaskQueue


@dataclass(frozen=True)
class ManageIncidents:
    incidents: Incidents
    downgrades: Downgrades
    configurations: Configurations
    tasks: TaskQueue
    clock: Clock

    def declare(
        self, by: str, reason: str, since: float | None, until: float | None, downgrade_to: Level | None
    ) -> Incident:
        """With no end it lasts as long as a downgrade would, so that a forgotten one cannot excuse jobs for ever."""
        now, limits = self.clock(), self.configurations.current().policy.downgrades
        since = now if since is None else since
        until = now + limits.default if until is None else until
        if since > now + MINUTE:
            raise Malformed("since is in the future: an incident is declared once it has begun")
        if not 0 < until - since <= limits.longest:
            raise Malformed(f"an incident must end after it begins, and last {duration(limits.longest)} at most")
        if downgrade_to and until <= now:
            raise Malformed("this incident is over, so it cannot come with a downgrade")
        incident_id = digest(by, reason, str(since), str(until), str(now))[:8]
        act = Act(by, now, reason)
        incident = Incident(
            delivery_id=f"incident-{incident_id}", id=incident_id, act=act, since=min(since, now), until=until
        ).declared()
        incident = next((each for each in self.incidents.all() if each.is_repeated_by(incident)), incident)
        planned = downgrade_to and self.downgrades.plan(ALL_REPOS, by, downgrade_to, incident.until - now, reason)
        # First, so that no failure leaves a downgrade without an incident to end it.
        self.tasks.create(self.incidents, incident)
        if planned:
            self.downgrades.apply(replace(planned, setter=incident.setter))
        return incident

    def end(self, incident_id: str, by: str, reason: str | None) -> Incident:
        return self._close(incident_id, Incident.ended, Act(by, self.clock(), reason or "the incident is over"))

    def withdraw(self, incident_id: str, by: str, reason: str | None) -> Incident:
        return self._close(incident_id, Incident.taken_back, Act(by, self.clock(), reason or "declared by mistake"))

    def _close(self, incident_id: str, change: Callable[[Incident, Act], Incident], act: Act) -> Incident:
        incident = self.incidents.update(self.incidents.key(incident_id[:100]), lambda stored: change(stored, act))
        if incident is None:
            raise NotFound(f"there is no incident {quoted(incident_id)}")
        self.tasks.enqueue(self.incidents, [incident])
        self.downgrades.end(ALL_REPOS, incident.setter, act)
        return incident


@dataclass(frozen=True)
class RecordIncident(CopyToHistory[Incident]):
    store: Incidents
