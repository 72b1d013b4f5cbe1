"""The App's log of webhook deliveries. A row's id is its place in the log, from 1."""

from typing import Any

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import LoggedDelivery

KEPT_FOR = 3 * 24 * 3600


@route("GET", "/app/hook/deliveries")
def list_deliveries(call: Exchange) -> Answer:
    call.as_app()
    log, size = call.world.delivery_log, min(100, int(call.query.get("per_page", 30)))
    newest = int(call.query.get("cursor", f"v1_{len(log)}").removeprefix("v1_"))
    rows = [_row(number, log[number - 1]) for number in range(newest, max(0, newest - size), -1)]
    link = f'<{call.world.url}{call.path}?per_page={size}&cursor=v1_{newest - size}>; rel="next"'
    return Answer(200, rows, {"Link": link} if newest > size else {})


@route("POST", "/app/hook/deliveries/<int:number>/attempts")
def redeliver(call: Exchange, number: int) -> Answer:
    call.as_app()
    log = call.world.delivery_log
    if not 0 < number <= len(log) or log[number - 1].at < call.world.clock() - KEPT_FOR:
        raise refusal(422, "The delivery cannot be redelivered")
    call.world.redeliveries.append(log[number - 1].guid)
    return Answer(202, {})


def _row(number: int, logged: LoggedDelivery) -> dict[str, Any]:
    failure = f"Invalid HTTP Response: {logged.status_code}" if logged.status_code else "failed to connect to host"
    return {name: value for name, value in vars(logged).items() if name != "at"} | {
        "id": number,
        "delivered_at": shapes.timestamp(logged.at),
        "duration": 0.1,
        "status": "OK" if 200 <= logged.status_code < 300 else failure,
        "installation_id": None,
    }
