"""The routes that anyone may read."""

import re

from aws_lambda_powertools.event_handler import Response
from msgspec import to_builtins

from crcr.api.bodies import read_pr_number, read_repo
from crcr.api.http import HttpApp, json_response
from crcr.api.openapi import description
from crcr.api.rows import incident_row, self_run_row, turned_away_row
from crcr.app.wiring import Relay
from crcr.config.allowlist import REPO_PATTERN
from crcr.core.errors import Malformed
from crcr.storage.paging import LARGEST_PAGE, PAGE_SIZE


def add_routes(app: HttpApp, relay: Relay) -> None:
    def is_maintainer() -> bool:
        return bool(app.bearer_token()) and relay.web.maintainers.includes(app.bearer_token())

    @app.get("/health")
    def health() -> Response[str]:
        return json_response(relay.web.health())

    @app.get("/api/v1/openapi.json")
    def openapi() -> Response[str]:
        return json_response(description())

    @app.get("/api/v1/repos")
    def repos() -> Response[str]:
        return json_response(relay.web.status.repos())

    @app.get("/api/v1/repos/<owner>/<name>/jobs")
    def jobs(owner: str, name: str) -> Response[str]:
        size = app.query("limit") or str(PAGE_SIZE)
        if not re.fullmatch("[1-9][0-9]{0,3}", size) or int(size) > LARGEST_PAGE:
            raise Malformed(f"limit must be from 1 to {LARGEST_PAGE}")
        repo, cursor = f"{owner}/{name}", app.query("cursor")
        return json_response(relay.web.status.jobs_of(repo, cursor, int(size), for_maintainer=is_maintainer()))

    @app.get("/api/v1/repos/<owner>/<name>/self-reports")
    def self_reports(owner: str, name: str) -> Response[str]:
        backend = relay.read_standings().readable(f"{owner}/{name}", for_maintainer=is_maintainer())
        return json_response({"runs": list(map(self_run_row, relay.web.read_self_runs.latest(backend.repo)))})

    @app.get("/api/v1/diagnosis")
    def diagnose_relay() -> Response[str]:
        return json_response({"links": to_builtins(list(relay.web.diagnose.relay()))})

    @app.get("/api/v1/repos/<owner>/<name>/diagnosis")
    def diagnose_backend(owner: str, name: str) -> Response[str]:
        def may_see_details(repo: str) -> bool:
            token = app.bearer_token()
            return bool(re.fullmatch("[!-~]+", token)) and (relay.web.inspector.can_see(token, repo) or is_maintainer())

        listed_as, links = relay.web.diagnose.backend(read_repo(owner, name), may_see_details)
        return json_response({"repo": listed_as, "links": to_builtins(links)})

    @app.get("/api/v1/turned-away")
    def turned_away() -> Response[str]:
        relay.web.maintainers.identify(app.bearer_token())
        return json_response({"callbacks": list(map(turned_away_row, relay.turned_away.newest_first()))})

    @app.get("/api/v1/pulls/<number>/explanation")
    def explanation(number: str) -> Response[str]:
        return json_response(relay.web.explain(read_pr_number(number), for_maintainer=is_maintainer()))

    @app.get("/api/v1/scorecards")
    def scorecards() -> Response[str]:
        return json_response(relay.web.scores.all(for_maintainer=is_maintainer()))

    @app.get("/api/v1/repos/<owner>/<name>/scorecard")
    def scorecard(owner: str, name: str) -> Response[str]:
        return json_response(relay.web.scores.of(f"{owner}/{name}", for_maintainer=is_maintainer()))

    @app.get("/api/v1/repos/<owner>/<name>/scorecard/jobs")
    def evidence(owner: str, name: str) -> Response[str]:
        repo, cursor = f"{owner}/{name}", app.query("cursor")
        return json_response(relay.web.scores.evidence(repo, cursor, for_maintainer=is_maintainer()))

    @app.get("/api/v1/history")
    def history() -> Response[str]:
        if (repo := app.query("repo")) and not re.fullmatch(REPO_PATTERN, repo):
            raise Malformed("repo must be owner/repo")
        return json_response(relay.web.status.changes(repo, app.query("cursor")))

    @app.get("/api/v1/incidents")
    def incidents() -> Response[str]:
        return json_response({"incidents": [incident_row(each, relay.clock()) for each in relay.incidents.all()]})

    @app.get("/api/v1/pulls/<number>")
    def pull_request(number: str) -> Response[str]:
        return json_response(relay.web.status.pull_request(read_pr_number(number)))

    @app.get("/api/v1/blocked")
    def blocked() -> Response[str]:
        return json_response(relay.web.status.blocked())

    @app.get("/api/v1/mending")
    def mending() -> Response[str]:
        return json_response(relay.web.status.mending())
