"""A job's state as PyTorch's HUD takes it. Whatever it says of the upstream comes from the relay's records."""

from typing import Any

import msgspec

from crcr.domain.jobs import Forwarded, Job
from crcr.domain.levels import Level
from crcr.domain.text import digest
from crcr.domain.times import iso, iso_or_none
from crcr.domain.work import Workable

NO_COMMIT = "0" * 40


class Forward(Workable, frozen=True, kw_only=True):
    """It exists once the HUD has failed to take a state of the job, and is due until that has the latest."""

    repo: str
    job_key: tuple[str, str]


def state_of(job: Job, level: Level) -> str:
    return digest(msgspec.json.encode((job.result, job.triage, level)).decode())[:8]


def forwarded_so_far(job: Job) -> Forwarded:
    return job.forwarded or Forwarded(job.check_run_id or f"{job.run_id}-{job.run_attempt}")


def row_of(job: Job, level: Level, upstream: str) -> dict[str, Any]:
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
        "check_run_id": forwarded_so_far(job).check_run_id,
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
        **({"release_tag": subject.ref} if subject.event_type == "release" and subject.ref else {}),
        "payload": {"repository": {"full_name": upstream}, **_cause_of(job)},
        "workflow": workflow | {name: value for name, value in details.items() if value},
    }
    metrics = {"queue_time": job.queue_time, "execution_time": job.execution_time}
    return {
        "trusted": {"verified_repo": job.verified_repo, "downstream_repo_level": level, "ci_metrics": metrics},
        "untrusted": {"callback_payload": callback},
    }


def _cause_of(job: Job) -> dict[str, Any]:
    subject = job.subject
    if subject.is_self_report:
        return {"head_sha": subject.head_sha} if subject.head_sha else {}
    if subject.event_type == "push":
        ref = subject.ref or f"refs/tags/ciflow/trunk/{subject.pr_number}"
        return {"ref": ref, "after": subject.head_sha or NO_COMMIT, "deleted": subject.head_sha is None}
    return {"action": subject.action, "pull_request": {"number": subject.pr_number, "head": {"sha": subject.head_sha}}}
