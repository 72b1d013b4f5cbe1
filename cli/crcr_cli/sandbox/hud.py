"""PyTorch's HUD."""

from typing import Any

from crcr_cli.sandbox.exchange import Answer, Exchange, route


@route("POST", "/hud/crcr/results")
def take_result(call: Exchange) -> Answer:
    if call.headers.get("x-hud-internal-bot") != call.world.hud_key:
        return Answer(401, {"error": "Unauthorized"})
    workflow = _workflow(call.body)
    if missing := [name for name in ("job_name", "check_run_id", "started_at") if not workflow.get(name)]:
        return Answer(400, {"error": f"missing {missing[0]}"})
    if call.body in call.world.hud_rows:
        return Answer(409, {"error": "duplicate"})
    call.world.hud_rows.append(call.body)
    return Answer(200, {"ok": True})


def _workflow(row: Any) -> dict[str, Any]:
    return dict(row["untrusted"]["callback_payload"]["workflow"])
