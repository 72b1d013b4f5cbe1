"""The routes that change something. Each needs a maintainer's GitHub token."""

from http import HTTPStatus

from aws_lambda_powertools.event_handler import Response

from crcr.api import rows
from crcr.api.bodies import (
    AcceptBody,
    ImportBody,
    IncidentBody,
    OverrideBody,
    Reasoned,
    WaiverBody,
    read_body,
    read_pr_number,
    read_target,
)
from crcr.api.http import HttpApp, json_response
from crcr.app.wiring import Relay
from crcr.history.model import ALL_REPOS, Act


def add_routes(app: HttpApp, relay: Relay) -> None:
    def maintainer() -> str:
        return relay.web.maintainers.identify(app.bearer_token())

    def reason() -> str | None:
        return read_body(app.raw_body(), Reasoned).reason

    @app.put("/api/v1/override")
    @app.put("/api/v1/repos/<owner>/<name>/override")
    def downgrade(owner: str = "", name: str = "") -> Response[str]:
        by, body = maintainer(), read_body(app.raw_body(), OverrideBody)
        repo = f"{owner}/{name}" if owner else ALL_REPOS
        override = relay.web.downgrades.plan(repo, by, read_target(body.level), body.ttl_seconds, body.reason)
        effect = relay.web.status.effect_of(override)
        if not body.dry_run:
            override = relay.web.downgrades.apply(override)
        return json_response(
            {"ok": True, "applied": not body.dry_run, **rows.override_row(override), "affects": effect}
        )

    @app.delete("/api/v1/override")
    @app.delete("/api/v1/repos/<owner>/<name>/override")
    def restore(owner: str = "", name: str = "") -> Response[str]:
        repo = f"{owner}/{name}" if owner else ALL_REPOS
        cleared = relay.web.downgrades.clear(repo, maintainer(), reason())
        standings = relay.read_standings()
        remaining = [each for each in standings.overrides if each.holds(standings.now)]
        standing = standings.of(repo)
        return json_response(
            {
                "ok": True,
                "cleared": cleared,
                "level": standing.effective if standing else None,
                "overrides": [rows.override_row(each) for each in (standing.overrides if standing else remaining)],
            }
        )

    @app.post("/api/v1/repos/<owner>/<name>/accept")
    def accept(owner: str, name: str) -> Response[str]:
        by, body = maintainer(), read_body(app.raw_body(), AcceptBody)
        pin = relay.web.accept(f"{owner}/{name}", Act(by, relay.clock(), body.required_reason), body.repo_id)
        return json_response({"repo": pin.repo, **rows.pin_row(pin)})

    @app.post("/api/v1/incidents")
    def declare_incident() -> Response[str]:
        by, body = maintainer(), read_body(app.raw_body(), IncidentBody)
        since, until = (time.timestamp() if time else None for time in (body.since, body.until))
        incident = relay.web.incidents.declare(by, body.required_reason, since, until, read_target(body.downgrade_to))
        return json_response(rows.incident_row(incident, relay.clock()), HTTPStatus.CREATED)

    @app.post("/api/v1/incidents/<incident_id>/end")
    def end_incident(incident_id: str) -> Response[str]:
        incident = relay.web.incidents.end(incident_id, maintainer(), reason())
        return json_response(rows.incident_row(incident, relay.clock()))

    @app.delete("/api/v1/incidents/<incident_id>")
    def withdraw_incident(incident_id: str) -> Response[str]:
        incident = relay.web.incidents.withdraw(incident_id, maintainer(), reason())
        return json_response(rows.incident_row(incident, relay.clock()))

    @app.put("/api/v1/pulls/<number>/waivers/<owner>/<name>")
    def waive(number: str, owner: str, name: str) -> Response[str]:
        by, body = maintainer(), read_body(app.raw_body(), WaiverBody)
        act = Act(by, relay.clock(), body.required_reason)
        pull = relay.waivers.grant(read_pr_number(number), f"{owner}/{name}", act, body.head_sha)
        return json_response(relay.web.status.pull_request(pull.number))

    @app.delete("/api/v1/pulls/<number>/waivers/<owner>/<name>")
    def withdraw_waiver(number: str, owner: str, name: str) -> Response[str]:
        act = Act(maintainer(), relay.clock(), reason() or "withdrawn")
        pull = relay.waivers.withdraw(read_pr_number(number), f"{owner}/{name}", act)
        return json_response(relay.web.status.pull_request(pull.number))

    @app.post("/api/v1/evaluations")
    def evaluate_now() -> Response[str]:
        maintainer()
        relay.schedule_evaluations()
        return json_response({"ok": True}, HTTPStatus.ACCEPTED)

    @app.post("/api/v1/import")
    def import_history() -> Response[str]:
        maintainer()
        body = read_body(app.raw_body(), ImportBody)
        return json_response(relay.web.import_history(body.jobs, body.levels))
