"""The routes behind `crcr replay`. Both need a maintainer's GitHub token."""

from typing import Annotated

from aws_lambda_powertools.event_handler import Response
from msgspec import Meta

from crcr.api.bodies import Reasoned, read_body
from crcr.api.http import HttpApp, json_response
from crcr.app.wiring import Relay
from crcr.storage.paging import PAGE_SIZE


class ReplayBody(Reasoned):
    handles: Annotated[list[Annotated[str, Meta(max_length=1_000)]], Meta(max_length=PAGE_SIZE)]


def add_routes(app: HttpApp, relay: Relay) -> None:
    @app.get("/api/v1/given-up")
    def given_up() -> Response[str]:
        relay.web.maintainers.identify(app.bearer_token())
        return json_response(relay.web.replay.given_up(app.query("cursor")))

    @app.post("/api/v1/replay")
    def replay() -> Response[str]:
        by, body = relay.web.maintainers.identify(app.bearer_token()), read_body(app.raw_body(), ReplayBody)
        return json_response({"replayed": relay.web.replay(body.handles, by, body.reason)})
