"""`/health` and the JSON API."""

from aws_lambda_powertools.event_handler import Response

from crcr.web.http import HttpApp, json_response
from crcr.wiring import Relay


def create(relay: Relay) -> HttpApp:
    app = HttpApp()

    @app.get("/health")
    def health() -> Response[str]:
        return json_response(relay.status.health())

    @app.get("/api/v1/repos")
    def repos() -> Response[str]:
        return json_response(relay.status.repos())

    @app.get("/api/v1/repos/<owner>/<name>/jobs")
    def jobs(owner: str, name: str) -> Response[str]:
        cursor = app.current_event.query_string_parameters.get("cursor") or None
        return json_response(relay.status.jobs_of(f"{owner}/{name}", cursor))

    return app
