"""Check runs."""

from typing import Any

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import APP_ID, CheckRun

CONCLUSIONS = ("success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required")


@route("POST", "/repos/<owner>/<name>/check-runs")
def create_check_run(call: Exchange, owner: str, name: str) -> Answer:
    repo = call.repo(owner, name, "checks", "write")
    if not call.body.get("name"):
        raise refusal(422, "name is required")
    if call.body.get("head_sha") not in repo.commits:
        raise refusal(422, f"No commit found for SHA: {call.body.get('head_sha')}")
    run = CheckRun(call.world.next_id(), call.body["name"], call.body["head_sha"])
    _apply(run, call.body, call.world.clock())
    repo.check_runs[run.id] = run
    return Answer(201, shapes.check_run(call.world, repo, run))


@route("PATCH", "/repos/<owner>/<name>/check-runs/<int:number>")
def update_check_run(call: Exchange, owner: str, name: str, number: int) -> Answer:
    repo = call.repo(owner, name, "checks", "write")
    if number not in repo.check_runs:
        raise refusal(404, "Not Found")
    _apply(repo.check_runs[number], call.body, call.world.clock())
    return Answer(200, shapes.check_run(call.world, repo, repo.check_runs[number]))


@route("GET", "/repos/<owner>/<name>/commits/<sha>/check-runs")
def list_check_runs(call: Exchange, owner: str, name: str, sha: str) -> Answer:
    repo = call.repo(owner, name, "checks", "read")
    runs = [run for run in repo.check_runs.values() if run.head_sha == sha]
    runs = [run for run in runs if call.query.get("check_name", run.name) == run.name]
    if call.query.get("app_id", str(APP_ID)) != str(APP_ID):
        runs = []
    if call.query.get("filter", "latest") == "latest":
        runs = list({run.name: run for run in runs}.values())
    listed = [shapes.check_run(call.world, repo, run) for run in call.page(runs[::-1])]
    return Answer(200, {"total_count": len(runs), "check_runs": listed})


def _apply(run: CheckRun, body: dict[str, Any], now: float) -> None:
    output = body.get("output", {})
    status = "completed" if "conclusion" in body else body.get("status", run.status)
    if problem := _problem(body, output):
        raise refusal(422, problem)
    if run.status == "completed" and status != "completed":
        raise refusal(422, "A completed check run cannot be reopened")
    run.status = status
    for name in "name", "conclusion", "external_id", "details_url", "started_at", "completed_at", "actions":
        setattr(run, name, body.get(name, getattr(run, name)))
    for name in "title", "summary", "text":
        setattr(run, name, output.get(name, getattr(run, name)))
    if status == "completed":
        run.completed_at = run.completed_at or shapes.timestamp(now)


def _problem(body: dict[str, Any], output: dict[str, Any]) -> str | None:
    if None in (*body.values(), *output.values()):
        return "nil is not a valid value"
    if body.get("status", "queued") not in ("queued", "in_progress", "completed"):
        return "status is reserved for GitHub Actions, or unknown"
    if body.get("conclusion", "success") not in CONCLUSIONS:
        return "conclusion is not one that an App may set"
    if "conclusion" not in body and (body.get("status") == "completed" or "completed_at" in body):
        return "conclusion is required to complete a check run"
    if output and not (output.get("title") and output.get("summary")):
        return "output needs a title and a summary"
    if any(len(output.get(name, "").encode()) > 65_535 for name in ("summary", "text")):
        return "summary and text are limited to 65535 bytes"
    if any(len(text) > 255 for text in (body.get("name", ""), body.get("external_id", ""), output.get("title", ""))):
        return "name, external_id and title are limited to 255 characters"
    most = {"label": 20, "identifier": 20, "description": 40}
    actions = body.get("actions", [])
    if len(actions) > 3 or any(not 0 < len(action.get(name, "")) <= most[name] for action in actions for name in most):
        return "up to 3 actions, each with a label and an identifier of 20 characters and a description of 40"
    return None
