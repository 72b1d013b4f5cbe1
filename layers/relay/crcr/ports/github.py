"""What the relay asks of GitHub. Any call may raise GitHubError."""

from typing import Any, Protocol

from msgspec import Struct

from crcr.domain.check_runs import Check, FoundCheck
from crcr.domain.events import PullSnapshot
from crcr.domain.history import Act
from crcr.domain.jobs import Conclusion, RunState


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
    def pull_request(self, number: int) -> dict[str, Any] | None: ...

    def open_pull_requests(self, page: int) -> tuple[dict[int, PullSnapshot], bool]:
        """By number, and whether there may be another page."""

    def create_check(self, head_sha: str, check: Check) -> int: ...

    def update_check(self, check_run_id: int, check: Check) -> bool:
        """False if the check run no longer exists."""

    def find_checks(self, head_sha: str, name: str) -> list[FoundCheck]: ...

    def comment(self, pr_number: int, text: str) -> None: ...

    def has_commented(self, pr_number: int, mark: str) -> bool: ...

    def is_rate_limited(self) -> bool:
        """Makes no call."""


class Downstream(Protocol):
    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None: ...

    def run_state(self, repo: str, run_id: str, attempt: int | None = None) -> RunState:
        """Of the latest attempt, unless one is named."""

    def ended_jobs(self, repo: str, run_id: str, attempt: int) -> dict[str, Conclusion]:
        """The conclusion of each job name whose jobs have all ended."""

    def live_runs(self, repo: str, created_from: float, created_until: float) -> list[str]:
        """The ids of dispatched runs that are queued or running."""

    def rerun(self, repo: str, run_id: str, *, whole: bool) -> bool:
        """False if it is already running."""


class People(Protocol):
    who_maintains: str  # in words

    def login_of(self, user_token: str) -> str:
        """Raises Unauthenticated."""

    def is_maintainer(self, login: str) -> bool: ...
