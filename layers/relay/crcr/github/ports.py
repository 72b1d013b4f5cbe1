"""What the relay asks of GitHub. Any call may raise GitHubError."""

from collections.abc import Iterator
from typing import Any, Protocol

from msgspec import Struct

from crcr.diagnostics.inspections import Inspection, WorkflowFile
from crcr.github.budget import Priority
from crcr.github.check_runs import Check, FoundCheck
from crcr.github.pins import RepoIdentity
from crcr.history.model import Act
from crcr.results.model import RunState
from crcr.timeouts.run_status import ListedJob
from crcr.webhooks.events import PullSnapshot
from crcr.webhooks.missed import Attempt


class File(Struct, frozen=True):
    content: bytes
    revision: str


class ConfigSource(Protocol):
    name: str
    poll_seconds: float

    def fetch(self, known_revision: str | None) -> File | None:
        """None if the file is unchanged. Raises Unavailable."""

    def last_edit(self, now: float) -> Act:
        """As far as can be known. It never fails."""


class Upstream(Protocol):
    """A call raises QuotaShort, and is not made, if what is left of the quota is kept for higher priorities."""

    def pull_request(self, number: int, priority: Priority = Priority.NEW_GATE) -> dict[str, Any] | None: ...

    def open_pull_requests(self, page: int) -> tuple[dict[int, PullSnapshot], bool]:
        """By number, and whether there may be another page."""

    def changed_files(self, number: int) -> Iterator[tuple[str, ...]]:
        """The names of each: two for one that was moved."""

    def commits_of(self, number: int) -> list[str]: ...

    def pull_requests_with(self, sha: str) -> list[int]: ...

    def create_check(self, head_sha: str, check: Check, priority: Priority) -> int: ...

    def update_check(self, check_run_id: int, check: Check, priority: Priority) -> bool:
        """False if the check run no longer exists."""

    def find_checks(self, head_sha: str, name: str, priority: Priority = Priority.RESULT) -> list[FoundCheck]: ...

    def comment(self, pr_number: int, text: str) -> None: ...

    def has_commented(self, pr_number: int, mark: str) -> bool: ...


class Downstream(Protocol):
    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None: ...

    def check_access(self, repo: str) -> None:
        """Raises Unreachable unless a dispatch could be sent."""

    def identify(self, repo: str) -> RepoIdentity | None:
        """The repo that has this name, or that it leads to. None if the App cannot see one."""

    def run_state(self, repo: str, run_id: str, attempt: int | None = None) -> RunState:
        """Of the latest attempt, unless one is named."""

    def workflow_of(self, repo: str, run_id: str) -> str:
        """The path of its file. It is empty if GitHub no longer has the run."""

    def jobs_of(self, repo: str, run_id: str, attempt: int) -> list[ListedJob]: ...

    def live_runs(self, repo: str, created_from: float, created_until: float) -> list[str]:
        """The ids of dispatched runs that are queued or running."""

    def rerun(self, repo: str, run_id: str, *, whole: bool) -> bool:
        """False if it is already running."""


class Annotations(Protocol):
    def job(self, repo: str, run_id: str, job_id: str) -> ListedJob | None:
        """None if the run has no such job. Raises QuotaShort, without a call, while the repo's quota is short."""

    def messages(self, repo: str, job_id: str) -> list[str]:
        """Of the job's annotations."""


class DeliveryLog(Protocol):
    def page(self, cursor: str | None) -> tuple[list[Attempt], str | None]:
        """Newest first, with the cursor of the next page."""

    def redeliver(self, attempt_id: int) -> None: ...


class Inspector(Protocol):
    def installation(self, repo: str, name_now: str) -> Inspection: ...

    def with_workflows(self, inspection: Inspection, known: tuple[WorkflowFile, ...]) -> Inspection:
        """Those of its default branch. A known one is read again only if it has changed."""

    def can_see(self, user_token: str, repo: str) -> bool: ...


class People(Protocol):
    who_maintains: str  # in words

    def login_of(self, user_token: str) -> str:
        """Raises Unauthenticated."""

    def is_maintainer(self, login: str) -> bool: ...


class Ticket(Struct, frozen=True):
    """An issue or a pull request."""

    number: int
    is_open: bool
    body: str
    head_sha: str | None = None


class Base(Struct, frozen=True):
    """The allowlist at the tip of its branch."""

    commit: str
    file: File


class Office(Protocol):
    """The repo in which notices and proposals are made."""

    def find_issue(self, mark: str, title: str, since: float) -> Ticket | None:
        """One of the App's own, open or not."""

    def open_issue(self, title: str, body: str) -> Ticket: ...

    def issue(self, number: int) -> Ticket | None:
        """None if it has been deleted."""

    def close_issue(self, number: int, comment: str, mark: str) -> None: ...

    def base(self) -> Base:
        """Raises ConfigError if the allowlist is not on a branch on GitHub."""

    def commit(self, branch: str, base: Base, content: bytes, message: str) -> str:
        """Makes a commit of the allowlist on top of the base, to go on that branch, and returns its SHA."""

    def point(self, branch: str, sha: str) -> None: ...

    def find_pull(self, branch: str) -> Ticket | None: ...

    def open_pull(self, branch: str, title: str, body: str) -> Ticket: ...

    def reword_pull(self, number: int, body: str) -> None: ...

    def close_pull(self, number: int, comment: str, mark: str, *, leave_open: bool) -> None: ...

    def delete_branch(self, branch: str) -> None: ...
