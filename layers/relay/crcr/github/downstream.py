"""The operations on the backends' repos."""

import msgspec

from crcr.core.errors import GitHubError
from crcr.core.times import iso
from crcr.github.http import Call, read
from crcr.github.installations import Installations, Scope
from crcr.github.pins import RepoIdentity
from crcr.github.progress import Progress
from crcr.results.model import RunState
from crcr.timeouts.run_status import ListedJob


class _Job(Progress):
    id: int
    name: str


class _Run(Progress):
    id: int = 0
    run_attempt: int = 1
    path: str = ""


class DownstreamClient:
    def __init__(self, installations: Installations) -> None:
        self._installations = installations

    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None:
        body = msgspec.json.encode({"event_type": event_type, "client_payload": msgspec.Raw(client_payload)})
        self._installations.send(Call("POST", f"/repos/{repo}/dispatches", body), _scope(repo, "contents", "write"))

    def check_access(self, repo: str) -> None:
        self._installations.check_access(_scope(repo, "contents", "write"))

    def identify(self, repo: str) -> RepoIdentity | None:
        return self._installations.identify(repo)

    def run_state(self, repo: str, run_id: str, attempt: int | None = None) -> RunState:
        path = f"/repos/{repo}/actions/runs/{run_id}" + (f"/attempts/{attempt}" if attempt else "")
        response = self._installations.send(Call("GET", path, may_be_missing=True), _scope(repo, "actions", "read"))
        if not response.ok:
            raise GitHubError(f"GitHub does not know that attempt of run {run_id} in {repo}")
        run = read(response, _Run)
        return RunState(attempt or run.run_attempt, run.outcome())

    def workflow_of(self, repo: str, run_id: str) -> str:
        call = Call("GET", f"/repos/{repo}/actions/runs/{run_id}", may_be_missing=True)
        response = self._installations.send(call, _scope(repo, "actions", "read"))
        return read(response, _Run).path.partition("@")[0] if response.ok else ""

    def jobs_of(self, repo: str, run_id: str, attempt: int) -> list[ListedJob]:
        path = f"/repos/{repo}/actions/runs/{run_id}/attempts/{attempt}/jobs"
        listed = self._installations.pages(path, {}, _scope(repo, "actions", "read"), "jobs")
        return [ListedJob(str(job.id), job.name, job.outcome()) for job in msgspec.convert(list(listed), list[_Job])]

    def live_runs(self, repo: str, created_from: float, created_until: float) -> list[str]:
        params = {"event": "repository_dispatch", "created": f"{iso(created_from)}..{iso(created_until)}"}
        scope = _scope(repo, "actions", "read")
        listed = self._installations.pages(f"/repos/{repo}/actions/runs", params, scope, "workflow_runs")
        return [str(run.id) for run in msgspec.convert(list(listed), list[_Run]) if run.outcome() is None]

    def rerun(self, repo: str, run_id: str, *, whole: bool) -> bool:
        path = f"/repos/{repo}/actions/runs/{run_id}/{'rerun' if whole else 'rerun-failed-jobs'}"
        try:
            self._installations.send(Call("POST", path, may_be_refused=True), _scope(repo, "actions", "write"))
        except GitHubError as error:
            if not error.says("already running"):
                raise
            return False
        return True


def _scope(repo: str, permission: str, access: str) -> Scope:
    return Scope(repo, permission, access, is_backend=True)
