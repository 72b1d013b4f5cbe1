"""A job's state as PyTorch's HUD takes it. Whatever it says of the upstream comes from the relay's records."""

from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crcr.core.level import FORMAL_LEVELS, Level
from crcr.core.text import digest, short_digest
from crcr.core.times import iso, iso_or_none
from crcr.results.model import Forwarded, Job
from crcr.tasks.model import TaskRecord
from crcr.webhooks.triggers import PullRequestEvent, Push, SelfReported, Trigger

NO_COMMIT = "0" * 40
# Stands for a result that a row may hold, where the relay cannot say which.
UNKNOWN = "unknown"


class Attachment(StrEnum):
    """The HUD's answer to a late verdict."""

    ATTACHED = "attached"
    NO_SUCH_ROW = "no_such_row"
    NOT_FINALIZED = "not_finalized"
    ALREADY_HAS_VERDICT = "already_has_verdict"
    ERROR = "error"


class Forward(TaskRecord, frozen=True, kw_only=True):
    """It exists once the HUD has failed to take a state of the job, and is due until that has the latest."""

    repo: str
    job_key: tuple[str, str]


class RowLog(Struct, frozen=True, omit_defaults=True):
    """Which job one of the HUD's rows belongs to, and what may be in it. It is stored before each write.

    The HUD's 409 does not say what it holds, so only this tells a retry of our own write from a loss.
    """

    row: str
    job: str
    results: tuple[str, ...] = ()
    level: Level | None = None  # of a result. Of several stamps, one that excuses nothing
    has_other_writer: bool = False

    def offered(self, result: str, level: Level) -> "RowLog":
        stamp = level if self.level in (None, Level.L3) else self.level
        return replace(self, results=tuple(dict.fromkeys((*self.results, result))), level=stamp)

    def can_only_hold(self, result: str | None) -> bool:
        return self.results == (result,) and not self.has_other_writer


def state_of(job: Job, level: Level) -> str:
    return short_digest((job.result, job.triage, level))


def queued_state_of(job: Job, level: Level) -> str:
    """The first release queued the bare state, and sent it without a log."""
    return f"logged {state_of(job, level)}"


def result_of(job: Job) -> str | None:
    """Names what a row shows of it, which does not include where it came from."""
    if (result := job.result) is None:
        return None
    return short_digest((result.conclusion, result.tests, result.failed_tests, result.artifact_url))


def verdict_of(job: Job) -> str | None:
    return short_digest(job.triage) if job.triage else None


def forwarded_so_far(job: Job) -> Forwarded:
    so_far = job.forwarded or Forwarded(_senders_id(job))
    if so_far.final_level is None or so_far.result:
        return so_far
    # The first release kept only the digest of the whole state, and its late verdicts never got through.
    for then in job, replace(job, triage=None):
        if any(state_of(then, level) == so_far.taken for level in FORMAL_LEVELS):
            return replace(so_far, result=result_of(job), verdict=None if job.triage_is_late else verdict_of(then))
    return replace(so_far, result=UNKNOWN)


def needs_row(job: Job, level: Level) -> bool:
    """A new level is no reason for a second row of one result, which the HUD would count twice."""
    so_far = forwarded_so_far(job)
    return so_far.result != result_of(job) if job.result else so_far.taken != state_of(job, level)


def needs_verdict(job: Job) -> bool:
    return job.result is not None and verdict_of(job) not in (None, forwarded_so_far(job).verdict)


def keeps_other_verdict(job: Job) -> bool:
    so_far = forwarded_so_far(job)
    return so_far.result == result_of(job) and so_far.verdict not in (None, verdict_of(job))


def can_excuse(job: Job) -> bool:
    """Whether the HUD has the job's present result, in a row stamped L3."""
    so_far = forwarded_so_far(job)
    return so_far.final_level is Level.L3 and so_far.result == result_of(job)


def ids_of(job: Job) -> tuple[str, str]:
    """The `check_run_id`s that a late report may know it by: its sender's, and its row's."""
    return _senders_id(job), forwarded_so_far(job).check_run_id


def row_ids(job: Job, owner: str) -> list[str]:
    """The `check_run_id`s to try, in order. The last is this job's and this result's alone."""
    so_far = forwarded_so_far(job)
    of_job, of_result = (f"{_senders_id(job)}-{short_digest(part)}" for part in (owner, (owner, result_of(job))))
    if so_far.result:
        return [of_result]
    return list(dict.fromkeys((so_far.check_run_id, of_job, *([of_result] if job.result else []))))


def new_log(job: Job, owner: str, row_id: str) -> RowLog:
    # Joined as the HUD does, for which `a/b` and `c` are the same as `a` and `b/c`.
    row = digest("/".join((job.verified_repo, job.delivery_id, job.workflow, job.name, row_id)))
    # The relay that dispatched an adopted job may have timed it out.
    return RowLog(row, owner, has_other_writer=job.adopted and row_id == _senders_id(job))


def as_first_release_left(log: RowLog, job: Job) -> RowLog:
    """It kept no log, so the state that it was still retrying is what may be in the row."""
    so_far, result = forwarded_so_far(job), result_of(job)
    level = next((each for each in FORMAL_LEVELS if state_of(job, each) == so_far.queued), None)
    return log.offered(result, level) if result and level else log


def late_report_of(job: Job) -> dict[str, Any]:
    report = {
        "delivery_id": job.delivery_id,
        "workflow_name": job.workflow,
        "job_name": job.name,
        "check_run_id": forwarded_so_far(job).check_run_id,
        "triage_verdict": job.for_visitors.triage,
    }
    return {
        "trusted": {"verified_repo": job.verified_repo},
        "untrusted": {"callback_payload": {"event_type": "late-report", "reports": [report]}},
    }


def row_of(job: Job, row_id: str, level: Level, upstream: str) -> dict[str, Any]:
    subject, result = job.subject, job.for_visitors.result
    workflow = {
        "schema_version": "1",
        "status": job.status,
        "conclusion": result.conclusion if result else None,
        "name": job.workflow,
        "url": job.url,
        "run_id": job.run_id,
        "run_attempt": str(job.run_attempt),
        "job_name": job.name,
        "check_run_id": row_id,
        "started_at": iso(job.started_at or min(job.reported_at, job.heard_at)),
        "completed_at": iso_or_none(job.completed_at),
    }
    details = {
        "artifact_url": result and result.artifact_url,
        "test_results": result and result.tests,
        "failed_tests_detail": result and [msgspec.structs.asdict(test) for test in result.failed_tests],
        "triage_verdict": job.for_visitors.triage,
    }
    callback = {
        "event_type": subject.event_type,
        "delivery_id": job.delivery_id,
        **({"release_tag": subject.release_tag} if subject.release_tag else {}),
        "payload": {"repository": {"full_name": upstream}, **_payload_of(subject.trigger)},
        "workflow": workflow | {name: value for name, value in details.items() if value},
    }
    metrics = {"queue_time": job.queue_time, "execution_time": job.execution_time}
    return {
        "trusted": {"verified_repo": job.verified_repo, "downstream_repo_level": level, "ci_metrics": metrics},
        "untrusted": {"callback_payload": callback},
    }


def _payload_of(trigger: Trigger) -> dict[str, Any]:
    match trigger:
        case PullRequestEvent(number, sha, action):
            return {"action": action, "pull_request": {"number": number, "head": {"sha": sha}}}
        case Push(ref, sha, number):
            return {"ref": ref or f"refs/tags/ciflow/trunk/{number}", "after": sha or NO_COMMIT, "deleted": sha is None}
        case SelfReported(head_sha=str(sha)):
            return {"head_sha": sha}
    return {}


def _senders_id(job: Job) -> str:
    return job.check_run_id or f"{job.run_id}-{job.run_attempt}"
