"""History from another relay, as `crcr import` sends it."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from crcr.callbacks.reports import job_name
from crcr.core.conclusion import Conclusion
from crcr.core.level import FormalLevel, Level
from crcr.core.repo_names import REPO_PATTERN
from crcr.evaluator.samples import LeftOut
from crcr.history.model import Act, Change, ChangeKind
from crcr.results.model import Imported, Job, Result
from crcr.results.triage import Category, Triage
from crcr.webhooks.triggers import Subject

MOST_AT_ONCE = 500

MAX_IDENTIFIER = 128
MAX_ATTEMPT = 9_999
MAX_PR_NUMBER = 10**10 - 1
MAX_TESTS = 10**12
MAX_SECONDS = 1e9

Repo = Annotated[str, Meta(pattern=rf"\A{REPO_PATTERN}\Z")]
Identifier = Annotated[str, Meta(max_length=MAX_IDENTIFIER)]
Time = Annotated[datetime, Meta(tz=True)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]


class ImportedJob(Struct, frozen=True, kw_only=True):
    """A completed row of an export."""

    downstream_repo: Repo
    downstream_repo_level: FormalLevel | None = None
    event_type: Identifier = "pull_request"
    delivery_id: Identifier = ""
    pr_number: Annotated[int, Meta(ge=0, le=MAX_PR_NUMBER)] = 0
    pytorch_head_sha: Identifier = ""
    workflow_name: str
    job_name: str
    run_id: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.:-]{1,128}\Z")]
    run_attempt: Annotated[int, Meta(ge=1, le=MAX_ATTEMPT)] = 1
    conclusion: Conclusion
    started_at: Time | None = None
    completed_at: Time
    queue_time: Seconds | None = None
    execution_time: Seconds | None = None
    received_at: Time | None = None
    left_out: LeftOut | None = None
    total_tests: Annotated[int, Meta(ge=0, le=MAX_TESTS)] = 0
    triage_category: Category | None = None
    hit_timeout: bool | None = None

    def __post_init__(self) -> None:
        _check_formal(self.downstream_repo_level)

    def as_job(self, repo: str, level: Level) -> Job:
        """`repo` and `level` are the allowlist's."""
        started_at, received_at = (time.timestamp() if time else None for time in (self.started_at, self.received_at))
        first_heard = started_at or self.completed_at.timestamp()
        dispatched_at = first_heard - (self.queue_time or 0)
        head_sha, pr_number = self.pytorch_head_sha or None, self.pr_number or None
        return Job(
            delivery_id=self.delivery_id,
            repo=repo,
            subject=Subject(self.event_type, received_at or dispatched_at, pr_number=pr_number, head_sha=head_sha),
            run_id=self.run_id,
            run_attempt=self.run_attempt,
            workflow=job_name(self.workflow_name),
            name=job_name(self.job_name),
            dispatched_at=dispatched_at,
            run_reported_at=first_heard,
            reported_at=first_heard,
            level=self.downstream_repo_level or level,
            verified_repo=self.downstream_repo,
            started_at=started_at,
            completed_at=self.completed_at.timestamp(),
            result=Result(self.conclusion),
            hit_timeout=self.hit_timeout,
            imported=Imported(self.queue_time, self.execution_time, received_at, self.total_tests),
            triage=Triage.of(self.triage_category) if self.triage_category else None,
            excuse=self.left_out if self.left_out in (LeftOut.SUPERSEDED, LeftOut.INCIDENT) else None,
        )


class ImportedLevel(Struct, frozen=True):
    """The first row of an export that has the repo at this level."""

    repo: Repo
    level: FormalLevel
    since: Time

    def __post_init__(self) -> None:
        _check_formal(self.level)

    def as_change(self, repo: str) -> Change:
        """It names no person, so that it is the same whoever imports it."""
        act = Act("import", self.since.timestamp(), "the first job at this level in an imported export")
        return Change(ChangeKind.IMPORTED, repo, act, to_level=self.level)


def _check_formal(level: Level | None) -> None:
    if level is Level.PAUSED:
        raise ValueError("the level must be one of L1 to L4")
