"""Looks at a repo's installation and workflows."""

from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from crcr.config.github_file import content_in
from crcr.core.clock import Clock
from crcr.core.errors import GitHubError, Unreachable
from crcr.core.limits import CONFIG_BYTES
from crcr.diagnostics.inspections import Inspection, WorkflowFile
from crcr.diagnostics.workflow_reader import read_workflow
from crcr.github.http import Call, GitHubHttp, read
from crcr.github.installations import Installations, Scope

THREADS = 8
# In one inspection. The next takes the rest.
MOST_READ = 100


class _Repo(Struct):
    private: bool
    default_branch: str
    archived: bool = False


class _Entry(Struct):
    path: str
    sha: str
    size: int


class Inspector:
    def __init__(self, installations: Installations, http: GitHubHttp, clock: Clock) -> None:
        self._installations = installations
        self._http = http
        self._clock = clock

    def installation(self, repo: str, name_now: str) -> Inspection:
        if (found := self._installations.installation_on(name_now)) is None:
            return Inspection(repo, self._clock())
        return Inspection(repo, self._clock(), found.permissions, found.suspended_at is not None, events=found.events)

    def with_workflows(self, inspection: Inspection, known: tuple[WorkflowFile, ...]) -> Inspection:
        scope = Scope(inspection.repo, "contents", "read", is_backend=True)
        try:
            about = read(self._installations.send(Call("GET", f"/repos/{scope.repo}"), scope), _Repo)
            entries = self._listed(scope)
        except Unreachable as error:
            return replace(inspection, no_access=str(error))
        unchanged = [file for file in known if any((file.path, file.blob) == (each.path, each.sha) for each in entries)]
        changed = [entry for entry in entries if all(entry.path != file.path for file in unchanged)]
        with ThreadPoolExecutor(THREADS) as pool:
            fresh = list(pool.map(lambda entry: self._workflow(scope, entry), changed[:MOST_READ]))
        return replace(
            inspection,
            is_private=about.private,
            is_archived=about.archived,
            default_branch=about.default_branch,
            workflows=tuple(sorted([*unchanged, *fresh], key=lambda file: file.path)),
            unread_workflows=len(changed) - len(fresh),
        )

    def can_see(self, user_token: str, repo: str) -> bool:
        try:
            return self._http.send(Call("GET", f"/repos/{repo}", may_be_missing=True), user_token).ok
        except GitHubError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                return False
            raise

    def _listed(self, scope: Scope) -> list[_Entry]:
        call = Call("GET", f"/repos/{scope.repo}/contents/.github/workflows", may_be_missing=True)
        response = self._installations.send(call, scope)
        entries = read(response, list[_Entry]) if response.ok and response.content.lstrip().startswith(b"[") else []
        return [entry for entry in entries if entry.path.endswith((".yml", ".yaml")) and entry.size <= CONFIG_BYTES]

    def _workflow(self, scope: Scope, entry: _Entry) -> WorkflowFile:
        response = self._installations.send(Call("GET", f"/repos/{scope.repo}/contents/{quote(entry.path)}"), scope)
        content, blob = content_in(response)
        return read_workflow(entry.path, blob, content)
