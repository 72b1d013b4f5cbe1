"""Reads a backend's Actions jobs, and their annotations."""

from itertools import islice

import msgspec
from msgspec import Struct

from crcr.github.budget import Priority
from crcr.github.http import Call, read
from crcr.github.installations import Installations, Scope
from crcr.github.progress import Progress
from crcr.timeouts.run_status import ListedJob

# Actions keeps 50 for a job.
MOST_ANNOTATIONS = 300


class _Job(Progress):
    id: int
    run_id: int
    name: str


class _Annotation(Struct):
    message: str | None = None


class GitHubAnnotations:
    def __init__(self, installations: Installations) -> None:
        self._installations = installations

    def job(self, repo: str, run_id: str, job_id: str) -> ListedJob | None:
        # The first call of a lookup. A run of many failed jobs must not spend the quota that dispatches need.
        call = Call("GET", f"/repos/{repo}/actions/jobs/{job_id}", may_be_missing=True, priority=Priority.START)
        response = self._installations.send(call, _reading(repo, "actions"))
        job = read(response, _Job) if response.ok else None
        return ListedJob(str(job.id), job.name, job.outcome()) if job and str(job.run_id) == run_id else None

    def messages(self, repo: str, job_id: str) -> list[str]:
        listed = self._installations.pages(
            f"/repos/{repo}/check-runs/{job_id}/annotations", {}, _reading(repo, "checks")
        )
        annotations = msgspec.convert(list(islice(listed, MOST_ANNOTATIONS)), list[_Annotation])
        return [each.message for each in annotations if each.message]


def _reading(repo: str, permission: str) -> Scope:
    return Scope(repo, permission, "read", is_backend=True)
