"""`POST /github/webhook`"""

from http import HTTPStatus

from aws_lambda_powertools.event_handler import Response

from crcr.api.http import HttpApp, json_response
from crcr.app.wiring import Relay
from crcr.webhooks.receive import ReceiveWebhook


def create(relay: Relay) -> HttpApp:
    app = HttpApp()

    @app.post("/github/webhook")
    def webhook() -> Response[str]:
        ignored = relay[ReceiveWebhook](
            app.raw_body(),
            signature=app.header("x-hub-signature-256"),
            event_type=app.header("x-github-event"),
            delivery_id=app.header("x-github-delivery"),
        )
        if ignored:
            return json_response({"ok": True, "status": "ignored", "reason": ignored})
        return json_response({"ok": True, "status": "accepted"}, HTTPStatus.ACCEPTED)

    return app
