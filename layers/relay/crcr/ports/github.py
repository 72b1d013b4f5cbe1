"""What the relay asks of GitHub. Any call may raise GitHubError."""

from typing import Protocol

from msgspec import Struct

from crcr.domain.checks import Check, FoundCheck
from crcr.domain.events import PullSnapshot
from crcr.domain.jobs import Conclusion


class File(Struct, frozen=True):
    content: bytes
    revision: str


class ConfigSource(Protocol):
    name: str
    poll_seconds: float

    def fetch(self, known_revision: str | None) -> File | None:
        """None if the file is unchanged. Raises Unavailable."""


class GitHub(Protocol):
    def dispatch(self, repo: str, event_type: str, client_payload: str) -> None: ...

    def pull_request(self, number: int) -> PullSnapshot | None: ...

    def create_check(self, head_sha: str, check: Check) -> int: ...

    def update_check(self, check_run_id: int, check: Check) -> bool:
        """False if the check run no longer exists."""

    def find_checks(self, head_sha: str, name: str) -> list[FoundCheck]: ...

    def run_conclusion(self, repo: str, run_id: str, attempt: int) -> Conclusion | None:
        """None while it is running."""

    def ended_jobs(self, repo: str, run_id: str, attempt: int) -> dict[str, Conclusion]:
        """The conclusion of each job name whose jobs have all ended."""
