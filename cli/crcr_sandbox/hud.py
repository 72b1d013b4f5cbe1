"""PyTorch's HUD. A completed row is written once, and takes one verdict."""

import json
from typing import Any

from crcr_sandbox.exchange import Answer, Exchange, route

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_VERDICT_BYTES = 32 * 1024
MOST_LATE_REPORTS = 100


@route("POST", "/hud/crcr/results")
def take_result(call: Exchange) -> Answer:
    if int(call.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        return Answer(413, {"error": "the body is over 2 MB"})
    if call.headers.get("x-hud-internal-bot") != call.world.hud_key:
        return Answer(401, {"error": "Unauthorized"})
    match call.body:
        case {"trusted": dict(trusted), "untrusted": {"callback_payload": dict(callback)}}:
            (repo,) = _required(trusted, "verified_repo")
            if callback.get("event_type") == "late-report":
                return _take_late_reports(call, repo, callback.get("reports"))
            return _take_row(call, repo, trusted, callback)
    return Answer(400, {"error": "missing trusted or untrusted.callback_payload"})


def _take_row(call: Exchange, repo: str, trusted: dict[str, Any], callback: dict[str, Any]) -> Answer:
    workflow = callback.get("workflow")
    *names, status, _ = _required(workflow, "name", "job_name", "check_run_id", "status", "started_at")
    key = "/".join([repo, *_required(callback, "delivery_id"), *names])
    row = call.world.hud_table.setdefault(key, {})
    if row.get("status") == "completed":
        return Answer(409, {"error": f"{key} is final"})
    written = {**callback["workflow"], "level": trusted.get("downstream_repo_level")}
    if status != "completed" or _is_too_large(written.get("triage_verdict")):
        written.pop("triage_verdict", None)
    row |= {name: value for name, value in written.items() if value is not None}
    call.world.hud_rows.append(call.body)
    return Answer(200, {"ok": True, "status": status, "dynamoKey": key})


def _take_late_reports(call: Exchange, repo: str, reports: Any) -> Answer:
    if not isinstance(reports, list) or not 0 < len(reports) <= MOST_LATE_REPORTS:
        return Answer(400, {"error": f"reports must be a list of 1 to {MOST_LATE_REPORTS}"})
    # One bad entry refuses them all, before any is written.
    keys = [_key_of_report(repo, report) for report in reports]
    results = [
        {name: report[name] for name in ("delivery_id", "job_name", "check_run_id") if report.get(name)}
        | {"result": _attach(call.world.hud_table.get(key), report["triage_verdict"])}
        for key, report in zip(keys, reports, strict=True)
    ]
    return Answer(200, {"ok": True, "status": "late-report", "results": results})


def _key_of_report(repo: str, report: Any) -> str:
    names = _required(report, "delivery_id", "workflow_name", "job_name")
    if not isinstance(report.get("triage_verdict"), dict) or _is_too_large(report["triage_verdict"]):
        raise Answer(400, {"error": "triage_verdict must be an object of up to 32 KB"})
    return "/".join([repo, *names, str(report.get("check_run_id") or "")])


def _attach(row: dict[str, Any] | None, verdict: dict[str, Any]) -> str:
    """The fifth answer, `error`, is its database's failure, which a test injects."""
    if row is None:
        return "no_such_row"
    if row["status"] != "completed":
        return "not_finalized"
    if "triage_verdict" in row:
        return "already_has_verdict"
    row["triage_verdict"] = verdict
    return "attached"


def _is_too_large(verdict: object) -> bool:
    return len(json.dumps(verdict, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_VERDICT_BYTES


def _required(fields: Any, *names: str) -> list[str]:
    if missing := [name for name in names if not isinstance(fields, dict) or not fields.get(name)]:
        raise Answer(400, {"error": f"missing {missing[0]}"})
    return [str(fields[name]) for name in names]
