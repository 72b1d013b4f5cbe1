"""One job of a workflow run, and the annotations of its check run, which has the same id."""

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import Repo

_USUAL = {"failure": ["Process completed with exit code 1."], "cancelled": ["The operation was canceled."]}


@route("GET", "/repos/<owner>/<name>/actions/jobs/<int:job_id>")
def get_job(call: Exchange, owner: str, name: str, job_id: int) -> Answer:
    repo = call.repo(owner, name, "actions", "read")
    run_id, attempt, job = _place_of(repo, job_id)
    return Answer(200, shapes.job(call.world, repo, run_id, attempt, job, repo.runs[run_id][attempt - 1].jobs[job]))


@route("GET", "/repos/<owner>/<name>/check-runs/<int:job_id>/annotations")
def list_annotations(call: Exchange, owner: str, name: str, job_id: int) -> Answer:
    """GitHub does not promise them before the job is over, so here there are none until then."""
    repo = call.repo(owner, name, "checks", "read")
    run_id, attempt, job = _place_of(repo, job_id)
    state = repo.runs[run_id][attempt - 1]
    conclusion = state.jobs[job]
    messages = [*state.annotations.get(job, []), *_USUAL.get(conclusion, [])] if conclusion else []
    annotation = {
        "path": ".github",
        "blob_href": f"{call.world.url}/{repo.name}/blob/main/.github",
        "annotation_level": "failure",
        **dict.fromkeys(("start_line", "end_line"), 1),
        **dict.fromkeys(("start_column", "end_column")),
        **dict.fromkeys(("title", "raw_details"), ""),
    }
    return Answer(200, [annotation | {"message": message} for message in call.page(messages)])


def _place_of(repo: Repo, job_id: int) -> tuple[int, int, str]:
    if job_id not in repo.job_places:
        repo.job_places = {
            shapes.job_id(run_id, number, job): (run_id, number, job)
            for run_id, attempts in repo.runs.items()
            for number, attempt in enumerate(attempts, 1)
            for job in attempt.jobs
        }
    place = repo.job_places.get(job_id)
    if place is None or place[0] not in repo.runs:
        raise refusal(404, "Not Found")
    return place
