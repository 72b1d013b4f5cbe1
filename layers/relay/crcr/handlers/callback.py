"""`POST /github/callback`"""

from aws_lambda_powertools.event_handler import Response
from msgspec import to_builtins

from crcr.web.http import HttpApp, json_response
from crcr.wiring import Relay


def create(relay: Relay) -> HttpApp:
    app = HttpApp()

    @app.post("/github/callback/")
    @app.post("/github/callback")
    def callback() -> Response[str]:
        return json_response({"ok": True, **to_builtins(relay.record(app.bearer_token(), app.raw_body()))})

    return app
