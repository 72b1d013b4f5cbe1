"""The operations that the relay uses."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct

from crcr.adapters.github.http import Call, read
from crcr.adapters.github.installations import Installations, Scope
from crcr.domain.checks import Check, FoundCheck
from crcr.domain.errors import GitHubError
from crcr.domain.events import PullSnapshot, read_pull_request
from crcr.domain.jobs import Conclusion
from crcr.domain.times import iso_or_none

PAGE_SIZE = 100


class _Progress(Struct, kw_only=True):
    status: str | None = None
    conclusion: str | None = None

    def outcome(self) -> Conclusion | None:
        if self.status != "completed":
            return None
        # GitHub has a few more ways to go wrong, such as `startup_failure` and `stale`.
        return Conclusion(self.conclusion) if self.conclusion in list(Conclusion) else Conclusion.FAILURE


class _Job(_Progress):
    name: str


class _Output(Struct):
    summary: str | None = None


class _CheckRun(_Progress):
    id: int
    external_id: str | None = None
    output: _Output | None = None


class GitHubClient:
    def __init__(self, installations: Installations, upstream: str, app_id: str) -> None:
        self._installations = installations
        self._upstream = upstream
        self._app_id = app_id
        self._checks = Scope(upstream, "checks", "write")

    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None:
        body = msgspec.json.encode({"event_type": event_type, "client_payload": msgspec.Raw(client_payload)})
        self._installations.send(Call("POST", f"/repos/{repo}/dispatches", body), Scope(repo, "contents", "write"))

    def pull_request(self, number: int) -> PullSnapshot | None:
        call = Call("GET", f"/repos/{self._upstream}/pulls/{number}", may_be_missing=True)
        response = self._installations.send(call, Scope(self._upstream, "pull_requests", "read"))
        return read_pull_request(read(response, dict[str, Any])) if response.ok else None

    def create_check(self, head_sha: str, check: Check) -> int:
        call = Call("POST", f"/repos/{self._upstream}/check-runs", _check_body(check, head_sha))
        return read(self._installations.send(call, self._checks), _CheckRun).id

    def update_check(self, check_run_id: int, check: Check) -> bool:
        path = f"/repos/{self._upstream}/check-runs/{check_run_id}"
        return self._installations.send(Call("PATCH", path, _check_body(check), may_be_missing=True), self._checks).ok

    def find_checks(self, head_sha: str, name: str) -> list[FoundCheck]:
        params = {"check_name": name, "filter": "all"} | ({"app_id": self._app_id} if self._app_id.isdecimal() else {})
        listed = self._list(
            f"/repos/{self._upstream}/commits/{head_sha}/check-runs", params, self._checks, "check_runs"
        )
        return [
            FoundCheck(run.id, run.external_id or "", run.outcome(), (run.output and run.output.summary) or "")
            for run in msgspec.convert(list(listed), list[_CheckRun])
        ]

    def run_conclusion(self, repo: str, run_id: str, attempt: int) -> Conclusion | None:
        call = Call("GET", f"/repos/{repo}/actions/runs/{run_id}/attempts/{attempt}", may_be_missing=True)
        response = self._installations.send(call, Scope(repo, "actions", "read"))
        if not response.ok:
            raise GitHubError(f"GitHub knows no attempt {attempt} of run {run_id} in {repo}")
        return read(response, _Progress).outcome()

    def ended_jobs(self, repo: str, run_id: str, attempt: int) -> dict[str, Conclusion]:
        path = f"/repos/{repo}/actions/runs/{run_id}/attempts/{attempt}/jobs"
        jobs = msgspec.convert(list(self._list(path, {}, Scope(repo, "actions", "read"), "jobs")), list[_Job])
        running = {job.name for job in jobs if job.outcome() is None}
        ended = [(job.name, outcome) for job in jobs if (outcome := job.outcome()) and job.name not in running]
        # Best first, so that of jobs that share a name the worst stays.
        return dict(sorted(ended, key=lambda pair: -pair[1].rank))

    def _list(self, path: str, params: dict[str, str], scope: Scope, field: str) -> Iterator[Any]:
        for page in count(1):
            call = Call("GET", path, params={**params, "per_page": PAGE_SIZE, "page": page})
            entries = read(self._installations.send(call, scope), dict[str, Any])[field]
            yield from entries
            if len(entries) < PAGE_SIZE:
                return


def _check_body(check: Check, head_sha: str | None = None) -> bytes:
    fields = {
        "name": check.name,
        "head_sha": head_sha,
        "external_id": check.external_id,
        "details_url": check.details_url,
        "status": "in_progress" if check.conclusion is None else "completed",
        "conclusion": check.conclusion,
        "started_at": iso_or_none(check.started_at),
        "completed_at": iso_or_none(check.completed_at),
        "output": {"title": check.title, "summary": check.summary, "text": check.text},
    }
    # GitHub refuses an explicit null.
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})
