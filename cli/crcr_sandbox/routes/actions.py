"""Workflow runs and their jobs."""

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import Attempt, Repo


@route("GET", "/repos/<owner>/<name>/actions/runs/<int:run_id>/attempts/<int:number>")
def get_attempt(call: Exchange, owner: str, name: str, run_id: int, number: int) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    return Answer(200, shapes.workflow_run(call.world, repo, run_id, number, _attempt(repo, run_id, number)))


@route("GET", "/repos/<owner>/<name>/actions/runs/<int:run_id>/attempts/<int:number>/jobs")
def list_jobs(call: Exchange, owner: str, name: str, run_id: int, number: int) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    jobs = list(_attempt(repo, run_id, number).jobs.items())
    listed = [shapes.job(call.world, repo, run_id, number, job, conclusion) for job, conclusion in call.page(jobs)]
    return Answer(200, {"total_count": len(jobs), "jobs": listed})


@route("GET", "/repos/<owner>/<name>/actions/runs/<int:run_id>")
def get_run(call: Exchange, owner: str, name: str, run_id: int) -> Answer:
    return get_attempt(call, owner, name, run_id, len(call.repo(owner, name, "actions", "read").runs.get(run_id, [])))


@route("GET", "/repos/<owner>/<name>/actions/runs")
def list_runs(call: Exchange, owner: str, name: str) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    first, _, last = call.query.get("created", "0..9").partition("..")
    runs = [run for run in repo.runs.items() if first <= shapes.timestamp(run[1][0].created_at) <= last]
    listed = [shapes.workflow_run(call.world, repo, run_id, len(tries), tries[-1]) for run_id, tries in call.page(runs)]
    return Answer(200, {"total_count": len(runs), "workflow_runs": listed})


@route("POST", "/repos/<owner>/<name>/actions/runs/<int:run_id>/<any(rerun, 'rerun-failed-jobs'):operation>")
def rerun(call: Exchange, owner: str, name: str, run_id: int, operation: str) -> Answer:
    repo = call.repo(owner, name, "actions", "write")
    latest = _attempt(repo, run_id, len(repo.runs.get(run_id, [])))
    if latest.conclusion is None:
        raise refusal(403, "This workflow is already running")
    if call.world.clock() > repo.runs[run_id][0].created_at + 30 * 24 * 3600:
        raise refusal(403, "Unable to retry this workflow run because it was created over a month ago")
    repo.runs[run_id].append(Attempt(asked_for=operation))
    return Answer(201, {})


def _attempt(repo: Repo, run_id: int, number: int) -> Attempt:
    attempts = repo.runs.get(run_id, [])
    if not 0 < number <= len(attempts):
        raise refusal(404, "Not Found")
    return attempts[number - 1]
