"""Records as the API and the CLI give them out. These shapes are public."""

from typing import Any

from msgspec import to_builtins

from crcr.domain.allowlist import Backend
from crcr.domain.jobs import Job
from crcr.domain.times import iso, iso_or_none

# Keeps a page within Lambda's limit on an answer.
FAILED_TESTS_IN_A_ROW = 10


def backend_row(backend: Backend) -> dict[str, Any]:
    return {
        "repo": backend.repo,
        "level": backend.level,
        "device": backend.device,
        "oncalls": backend.oncalls,
        "events": backend.events,
    }


def job_row(job: Job) -> dict[str, Any]:
    """The columns of PyTorch's HUD export, then the relay's own."""
    result = job.result
    details = None if job.private else result
    failed_tests = details.failed_tests[:FAILED_TESTS_IN_A_ROW] if details else ()
    return {
        "downstream_repo": job.repo,
        "downstream_repo_level": job.level,
        "event_type": job.subject.event_type,
        "delivery_id": job.delivery_id,
        "pr_number": job.subject.pr_number or 0,
        "pytorch_head_sha": job.subject.head_sha or "",
        "workflow_name": job.workflow,
        "job_name": job.name,
        "run_id": job.run_id,
        "run_attempt": job.run_attempt,
        "status": job.status,
        "conclusion": result.conclusion if result else None,
        "started_at": iso_or_none(job.started_at),
        "completed_at": iso_or_none(job.completed_at),
        "queue_time": _rounded(job.queue_time),
        "execution_time": _rounded(job.execution_time),
        "received_at": iso(job.subject.received_at),
        "conclusion_source": result.source if result else None,
        "inconsistent": bool(result and result.inconsistent),
        "url": job.url,
        "artifact_url": details.artifact_url if details else None,
        "test_results": to_builtins(result.tests) if result else None,
        "failed_tests": [{"name": test.name, "classname": test.classname} for test in failed_tests],
    }


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
