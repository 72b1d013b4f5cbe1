"""Workflow runs and their jobs."""

from crcr_cli.sandbox import shapes
from crcr_cli.sandbox.exchange import Answer, Exchange, refusal, route
from crcr_cli.sandbox.world import Attempt, Repo


@route("GET", "/repos/<owner>/<name>/actions/runs/<int:run_id>/attempts/<int:number>")
def get_attempt(call: Exchange, owner: str, name: str, run_id: int, number: int) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    return Answer(200, shapes.workflow_run(call.world, repo, run_id, number, _attempt(repo, run_id, number)))


@route("GET", "/repos/<owner>/<name>/actions/runs/<int:run_id>/attempts/<int:number>/jobs")
def list_jobs(call: Exchange, owner: str, name: str, run_id: int, number: int) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    jobs = list(_attempt(repo, run_id, number).jobs.items())
    listed = [shapes.job(call.world, repo, run_id, job, conclusion) for job, conclusion in call.page(jobs)]
    return Answer(200, {"total_count": len(jobs), "jobs": listed})


def _attempt(repo: Repo, run_id: int, number: int) -> Attempt:
    attempts = repo.runs.get(run_id, [])
    if not 0 < number <= len(attempts):
        raise refusal(404, "Not Found")
    return attempts[number - 1]
