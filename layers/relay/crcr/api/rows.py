"""Records as the API and the CLI give them out. These shapes are public."""

from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from crcr.callbacks.rejected import TurnedAway
from crcr.config.allowlist import Backend
from crcr.core.times import iso, iso_or_none
from crcr.evaluator.background import Period
from crcr.evaluator.counted_jobs import why_left_out
from crcr.evaluator.model import Evaluation
from crcr.evaluator.samples import sample_of
from crcr.gate.model import Gate
from crcr.github.pins import Pin
from crcr.history.model import Change
from crcr.levels.effective_level import Standing
from crcr.levels.incidents import Incident
from crcr.levels.overrides import Override
from crcr.pulls.model import Waiver
from crcr.results.model import Job
from crcr.results.self_runs import SizedRun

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


def job_row(job: Job, incidents: Sequence[Period], *, for_maintainer: bool = False) -> dict[str, Any]:
    """The columns of PyTorch's HUD export, then the relay's own."""
    result = job.result
    shown = job if for_maintainer else job.for_visitors
    details = shown.result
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
        "received_at": iso_or_none(job.received_at),
        "left_out": why_left_out(sample_of(job), incidents),
        "conclusion_source": result.source if result else None,
        "hit_timeout": job.hit_timeout if job.may_hide_timeout else None,
        "inconsistent": bool(result and result.inconsistent),
        "url": job.url,
        "artifact_url": details.artifact_url if details else None,
        "test_results": to_builtins(result.tests) if result else None,
        "total_tests": job.tests_run,
        "failed_tests": [{"name": test.name, "classname": test.classname} for test in failed_tests],
        "provider": job.provider,
        "release_tag": job.subject.ref if job.subject.event_type == "release" else None,
        "triage_category": job.triage and job.triage.category,
        # Its evidence is on the job's page.
        "triage_verdict": shown.triage
        and {name: getattr(shown.triage, name) for name in ("category", "confidence", "summary")},
        "blame": job.comparison and job.comparison.blame,
    }


def self_run_row(sized: SizedRun) -> dict[str, Any]:
    run = sized.run
    return {
        "run_id": run.run_id,
        "event_type": run.event_type,
        "workflow_name": run.workflow,
        "head_sha": run.head_sha,
        "release_tag": run.release_tag,
        "reported_at": iso(run.reported_at),
        "conclusion": run.conclusion,
        "jobs": run.jobs,
        "failed_jobs": run.failed_jobs,
        "usual_jobs": sized.usual_jobs,
        "possibly_partial": sized.is_partial,
    }


def pin_row(pin: Pin | None) -> dict[str, Any]:
    return {"repo_id": pin and pin.id, "renamed_to": pin and pin.renamed_to, "claimed_by": pin and pin.claimant}


def turned_away_row(turned_away: TurnedAway) -> dict[str, Any]:
    return {
        "sender": turned_away.sender.name,
        "repo": turned_away.sender.repo,
        "answer": turned_away.answer,
        "cause": turned_away.cause,
        "count": turned_away.count,
        "first_at": iso(turned_away.first_at),
        "last_at": iso(turned_away.last_at),
    }


def override_row(override: Override) -> dict[str, Any]:
    return {
        "repo": override.repo,
        "level": override.target,
        "reason": override.act.reason,
        "by": override.act.by,
        "since": iso(override.since),
        "expires_at": iso(override.until),
    }


def standing_row(standing: Standing) -> dict[str, Any]:
    return backend_row(standing.backend) | {
        "level": standing.effective,
        "formal_level": standing.backend.level,
        "overrides": [override_row(override) for override in standing.overrides],
    }


def incident_row(incident: Incident, now: float) -> dict[str, Any]:
    return {
        "id": incident.id,
        "state": "withdrawn" if incident.withdrawn else "active" if incident.covers(now) else "over",
        "reason": incident.act.reason,
        "by": incident.act.by,
        "since": iso(incident.since),
        "until": iso(incident.until),
    }


def change_row(change: Change) -> dict[str, Any]:
    return {
        "at": iso(change.act.at),
        "kind": change.kind,
        "repo": change.repo,
        "by": change.act.by,
        "reason": change.act.reason,
        "evidence": change.act.evidence,
        "from_level": change.from_level,
        "to_level": change.to_level,
        "since": iso_or_none(change.since),
        "until": iso_or_none(change.until),
        "pr_number": change.pr_number,
        "head_sha": change.head_sha,
    }


def waiver_row(waiver: Waiver) -> dict[str, Any]:
    return {"repo": waiver.repo, "reason": waiver.act.reason, "by": waiver.act.by, "at": iso(waiver.act.at)}


def gate_row(gate: Gate) -> dict[str, Any]:
    """As it was last written to GitHub."""
    conclusion = (gate.check.conclusion or "pending") if gate.check else None
    return {"head_sha": gate.head_sha, "pr_numbers": gate.open_prs, "conclusion": conclusion, "backends": gate.states}


def case_row(evaluation: Evaluation) -> dict[str, Any] | None:
    case = evaluation.docket.case
    if case is None:
        return None
    return {
        "target_level": case.target,
        "ground": case.ground,
        "opened_at": iso(case.opened_at),
        "deadline": iso_or_none(case.due_at),
        "issue": evaluation.papers.issue,
        "pull_request": evaluation.papers.pull,
    }


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
