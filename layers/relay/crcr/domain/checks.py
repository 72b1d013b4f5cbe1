"""What a job's check run should show, and which write gets it there."""

from collections.abc import Sequence
from enum import Enum, auto

import msgspec
from msgspec import Struct

from crcr.domain import wording
from crcr.domain.allowlist import Backend
from crcr.domain.jobs import Conclusion, Job, PostedCheck
from crcr.domain.levels import Level
from crcr.domain.text import clip, digest

MAX_NAME = 255


class Check(Struct, frozen=True):
    name: str
    external_id: str
    conclusion: Conclusion | None  # None while pending
    title: str
    summary: str
    text: str = ""
    details_url: str | None = None
    started_at: float | None = None
    completed_at: float | None = None

    def posted_as(self, check_run_id: int) -> PostedCheck:
        return PostedCheck(check_run_id, self.conclusion, digest(msgspec.json.encode(self).decode()))


class FoundCheck(Struct, frozen=True):
    """A check run of ours, as GitHub lists it."""

    id: int
    external_id: str
    conclusion: Conclusion | None
    summary: str


class Write(Enum):
    NOTHING = auto()
    CREATE = auto()
    UPDATE = auto()


def name_of(job: Job) -> str:
    name = f"crcr/{job.repo}/{job.workflow}/{job.name}"
    return name if len(name) <= MAX_NAME else clip(name, MAX_NAME - 8) + job.name_id[:8]


def external_id_of(job: Job) -> str:
    return f"{job.run_id}:{job.subject.pr_number}"


def is_shown(backend: Backend | None, labels: Sequence[str]) -> bool:
    if backend is None or backend.level < Level.L3:
        return False
    return backend.level is Level.L4 or (backend.label or "").lower() in map(str.lower, labels)


def wanted_check(job: Job, backend: Backend | None, labels: Sequence[str]) -> Check | None:
    """None when nothing should be written, whether or not a check exists."""
    conclusion = job.result.conclusion if job.result else None
    if backend is not None and is_shown(backend, labels):
        return _check(job, conclusion, wording.job_title(job), wording.standing(backend), backend)
    if job.check is None:
        return None
    why = wording.no_longer_shown(backend)
    if conclusion is None or not conclusion.passes:
        # Merge bots wait for a pending check and stop at a red one, wanted or not.
        return _check(job, Conclusion.NEUTRAL, wording.set_aside_title(job), why, backend)
    if job.check.conclusion is conclusion:
        return None
    return _check(job, conclusion, wording.job_title(job), why, backend)


def write_for(job: Job, wanted: Check | None, *, shown: bool, rivals: Sequence[Job]) -> Write:
    """`rivals` are the other runs and attempts of this job. Only the newest of all may create a check run."""
    if wanted is None:
        return Write.NOTHING
    may_create = shown and all(rival.recency < job.recency for rival in rivals)
    if job.check is None or (job.check.conclusion is not None and wanted.conclusion is None):
        # A completed check run cannot be reopened.
        return Write.CREATE if may_create else Write.NOTHING
    if may_create and any(rival.check and rival.check.id > job.check.id for rival in rivals):
        # GitHub counts the newest run of a name, and a race let an older attempt create that one.
        return Write.CREATE
    return Write.NOTHING if job.check == wanted.posted_as(job.check.id) else Write.UPDATE


def own_checks(job: Job, found: Sequence[FoundCheck]) -> list[FoundCheck]:
    """Oldest first. A run's attempts share an `external_id`, so a mark in the summary tells them apart."""
    ours = (check for check in found if check.external_id == external_id_of(job) and _mark(job) in check.summary)
    return sorted(ours, key=lambda check: check.id)


def replaced_check(job: Job) -> Check:
    """For a pending check run that another of the same job has taken over from."""
    return Check(name_of(job), external_id_of(job), Conclusion.NEUTRAL, wording.REPLACED_TITLE, wording.REPLACED)


def _mark(job: Job) -> str:
    return f"<!-- crcr {job.name_id} {job.run_attempt} -->"


def _check(job: Job, conclusion: Conclusion | None, title: str, standing: str, backend: Backend | None) -> Check:
    return Check(
        name=name_of(job),
        external_id=external_id_of(job),
        conclusion=conclusion,
        title=title,
        summary=f"{wording.job_summary(job, standing, backend)}\n\n{_mark(job)}",
        text=wording.failed_tests(job),
        details_url=job.url,
        started_at=job.started_at or job.reported_at,
        completed_at=job.completed_at,
    )
