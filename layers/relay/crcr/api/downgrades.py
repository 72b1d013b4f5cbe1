"""Routes for temporary downgrades and incidents, and the resync that follows them."""

from http import HTTPStatus
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from crcr.api.bodies import Reasoned, read_target
from crcr.api.routes import Routes
from crcr.core.clock import Clock
from crcr.core.level import Level
from crcr.core.times import IsoTime, iso
from crcr.evaluator.imports import Time
from crcr.history.model import ALL_REPOS
from crcr.levels.downgrade import Downgrades
from crcr.levels.incidents import Incident
from crcr.levels.manage_incidents import ManageIncidents
from crcr.levels.overrides import Override
from crcr.levels.read_levels import ReadLevels
from crcr.levels.store import Incidents
from crcr.resync.preview import Effect, PreviewDowngrade
from crcr.resync.progress import ReadResyncProgress, ResyncProgress

route = Routes()


class OverrideBody(Reasoned):
    level: str | None = None
    ttl_seconds: Annotated[float, Meta(gt=0, le=10**10)] | None = None
    dry_run: bool = False


class IncidentBody(Reasoned):
    since: Time | None = None
    until: Time | None = None
    downgrade_to: str | None = None


class OverrideRow(TypedDict):
    repo: str
    level: Level
    reason: str
    by: str
    since: IsoTime
    expires_at: IsoTime


class Downgraded(OverrideRow):
    ok: bool
    applied: bool
    affects: Effect


class Restored(TypedDict):
    ok: bool
    cleared: bool
    level: Level | None
    overrides: list[OverrideRow]


class IncidentRow(TypedDict):
    id: str
    state: Literal["active", "over", "withdrawn"]
    reason: str
    by: str
    since: IsoTime
    until: IsoTime


class IncidentList(TypedDict):
    incidents: list[IncidentRow]


@route("PUT", "/api/v1/override")
@route("PUT", "/api/v1/repos/{owner}/{repo}/override")
def downgrade(
    by: str, body: OverrideBody, downgrades: Downgrades, preview: PreviewDowngrade, repo: str = ALL_REPOS
) -> Downgraded:
    """Downgrade one backend, or all"""
    override = downgrades.plan(repo, by, read_target(body.level), body.ttl_seconds, body.reason)
    effect = preview(override)
    if not body.dry_run:
        override = downgrades.apply(override)
    return {"ok": True, "applied": not body.dry_run, **override_row(override), "affects": effect}


@route("DELETE", "/api/v1/override")
@route("DELETE", "/api/v1/repos/{owner}/{repo}/override")
def restore(
    by: str, body: Reasoned, downgrades: Downgrades, read_levels: ReadLevels, repo: str = ALL_REPOS
) -> Restored:
    """End the downgrade of one backend, or that of all"""
    cleared, levels = downgrades.clear(repo, by, body.reason), read_levels()
    effective = levels.of(repo)
    remaining = effective.overrides if effective else [each for each in levels.overrides if each.holds(levels.now)]
    level = effective.level if effective else None
    return {"ok": True, "cleared": cleared, "level": level, "overrides": list(map(override_row, remaining))}


@route("GET", "/api/v1/mending")
def resync_progress(read_progress: ReadResyncProgress) -> ResyncProgress:
    """How far the latest change of level has got through the open pull requests"""
    return read_progress()


@route("GET", "/api/v1/incidents")
def list_incidents(incidents: Incidents, clock: Clock) -> IncidentList:
    """Every incident"""
    return {"incidents": [incident_row(each, clock()) for each in incidents.all()]}


@route("POST", "/api/v1/incidents", HTTPStatus.CREATED)
def declare_incident(by: str, body: IncidentBody, incidents: ManageIncidents, clock: Clock) -> IncidentRow:
    """Declare an incident"""
    since, until = (time.timestamp() if time else None for time in (body.since, body.until))
    return incident_row(
        incidents.declare(by, body.required_reason, since, until, read_target(body.downgrade_to)), clock()
    )


@route("POST", "/api/v1/incidents/{id}/end")
def end_incident(by: str, body: Reasoned, id: str, incidents: ManageIncidents, clock: Clock) -> IncidentRow:
    """End an incident"""
    return incident_row(incidents.end(id, by, body.reason), clock())


@route("DELETE", "/api/v1/incidents/{id}")
def withdraw_incident(by: str, body: Reasoned, id: str, incidents: ManageIncidents, clock: Clock) -> IncidentRow:
    """Withdraw an incident"""
    return incident_row(incidents.withdraw(id, by, body.reason), clock())


def override_row(override: Override) -> OverrideRow:
    return {
        "repo": override.repo,
        "level": override.target,
        "reason": override.act.reason,
        "by": override.act.by,
        "since": iso(override.since),
        "expires_at": iso(override.until),
    }


def incident_row(incident: Incident, now: float) -> IncidentRow:
    return {
        "id": incident.id,
        "state": "withdrawn" if incident.withdrawn else "active" if incident.covers(now) else "over",
        "reason": incident.act.reason,
        "by": incident.act.by,
        "since": iso(incident.since),
        "until": iso(incident.until),
    }
