"""What happened to one pull request's head at one backend, and why. The field names are public."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from crcr.comparison import wording as advice
from crcr.core.conclusion import Conclusion
from crcr.core.level import Level
from crcr.core.times import duration, utc
from crcr.dispatch.model import Dispatch, Fate
from crcr.dispatch.wording import fate_of
from crcr.gate.rules import Finding, State
from crcr.levels.effective_level import Standing
from crcr.results.model import Job
from crcr.results.outcomes import Blame

MOST_FAILURES = 20


class Progress(StrEnum):
    NOT_SENT = "not_sent"
    NO_LABEL = "no_label"
    SILENT = "silent"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    REPORTED = "reported"  # with results that the reader may not see


class PastEvent(Struct, frozen=True):
    delivery_id: str
    at: datetime
    event: str
    head_sha: str | None
    fate: Fate
    why: str


class Failure(Struct, frozen=True):
    workflow_name: str
    job_name: str
    conclusion: Conclusion
    url: str | None
    blame: Blame | None
    why: str | None
    only_here: tuple[str, ...]


class Explanation(Struct, frozen=True):
    repo: str
    level: Level
    outcome: str  # a `Progress`, or else the `Fate` of a dispatch that was not sent
    why: str
    check: str  # whether it has checks here, and why
    failures: list[Failure]
    events: list[PastEvent]  # oldest first


class Trail(Struct, frozen=True):
    """What the relay has of one backend and one pull request."""

    standing: Standing
    head_sha: str | None
    labels: Sequence[str]
    dispatches: Sequence[Dispatch]
    jobs: Sequence[Job]  # those that count, as the reader may see them
    finding: Finding | None  # the gate's
    exclusion: str | None
    is_waived: bool
    is_visible: bool
    is_outdated: bool  # all of its dispatches are from before the base branch was changed


def explain(trail: Trail, now: float) -> Explanation:
    dispatches = sorted(trail.dispatches, key=lambda dispatch: dispatch.subject.received_at)
    outcome, why = _reported(trail) if trail.jobs else _unreported(trail, dispatches, now)
    failed = [job for job in trail.jobs if job.has_failed and trail.is_visible][:MOST_FAILURES]
    standing = trail.standing
    return Explanation(
        standing.backend.repo,
        standing.effective,
        outcome,
        why,
        _check(trail),
        list(map(_failure, failed)),
        list(map(_past_event, dispatches)),
    )


def _reported(trail: Trail) -> tuple[str, str]:
    if not trail.is_visible:
        return Progress.REPORTED, "it has reported, and at L1 its results are for maintainers only"
    total = len(trail.jobs)
    if failed := sum(job.has_failed for job in trail.jobs):
        return Progress.FAILED, f"{failed:,} of {total:,} reported jobs did not pass"
    if running := sum(job.result is None for job in trail.jobs):
        return Progress.RUNNING, f"{running:,} of {total:,} reported jobs have yet to end"
    passed = sum(job.result is not None and job.result.conclusion is Conclusion.SUCCESS for job in trail.jobs)
    so_far = f"{passed:,} of {total:,} reported jobs passed" + (
        ", and the rest were skipped or neutral" * (passed < total)
    )
    if (finding := trail.finding) is None or not finding.state.blocks:
        return Progress.PASSED, so_far
    if finding.state is State.RUN_FAILED:
        return Progress.FAILED, f"{so_far}, but GitHub says that the run ended as {finding.cause}"
    waits_for = ", ".join(finding.missing_workflows)
    rest = f"{waits_for} has not reported" if waits_for else "the run is not known to be over"
    return Progress.RUNNING if finding.state is State.RUNNING else Progress.SILENT, f"{so_far}, but {rest}"


def _unreported(trail: Trail, dispatches: list[Dispatch], now: float) -> tuple[str, str]:
    standing = trail.standing
    of_head = [
        each for each in dispatches if each.subject.tests_a_pull_request and each.subject.head_sha == trail.head_sha
    ]
    latest = max(reversed(of_head), key=lambda dispatch: dispatch.dropped is None, default=None)
    if not standing.backend.subscribes_to("pull_request"):
        return Fate.NOT_SUBSCRIBED, "it is not subscribed to pull requests"
    if latest is None or latest.dropped:
        if trail.exclusion:
            return Fate.FILTERED, f"filtered out by the policy: {trail.exclusion}"
        if latest is None and standing.is_paused:
            return Fate.PAUSED, "it is paused"
    if latest is None:
        return Progress.NOT_SENT, "this head came before the backend or this relay did, or over 35 days ago"
    if latest.fate is not Fate.SENT:
        return latest.fate, fate_of(latest)
    if trail.is_outdated:
        return Progress.NOT_SENT, "it was sent this head only before the base branch was changed, which does not count"
    silence = f"{fate_of(latest)}, and silent for {duration(now - (latest.sent_at or now))}"
    if standing.effective == Level.L3 and not standing.has_checks(trail.labels):
        return Progress.NO_LABEL, f"{silence}; it may run only with the label {standing.backend.label}"
    return Progress.SILENT, silence + ("" if standing.is_required else "; below L4 it need not answer")


def _check(trail: Trail) -> str:
    standing = trail.standing
    if standing.overrides:
        return f"no check that counts: it is at {standing.effective} for now ({standing.overrides[0].act.reason})"
    if trail.is_waived:
        return "waived until the next push"
    if not standing.backend.subscribes_to("pull_request") or standing.backend.level < Level.L3:
        return f"no check at {standing.backend.level}" if standing.backend.level < Level.L3 else "no check"
    if standing.is_required:
        return _on_the_gate(trail.finding)
    label = standing.backend.label
    return "shown, and not blocking" if standing.has_checks(trail.labels) else f"no check: no label {label}"


def _on_the_gate(finding: Finding | None) -> str:
    if finding is None or not finding.state.blocks:
        return "not required here" if finding and finding.state is State.NOT_APPLICABLE else "required"
    return f"required, and {'fails' if finding.state.fails else 'holds'} the gate"


def _failure(job: Job) -> Failure:
    assert job.result is not None
    compared = job.comparison
    blame, why, only_here = (
        (compared.blame, advice.reason(compared), compared.only_here) if compared else (None, None, ())
    )
    return Failure(job.workflow, job.name, job.result.conclusion, job.url, blame, why, only_here)


def _past_event(dispatch: Dispatch) -> PastEvent:
    subject = dispatch.subject
    event = f"sent again ({subject.started_for})" if subject.started_for else subject.action or "ciflow/trunk push"
    return PastEvent(
        dispatch.delivery_id, utc(subject.received_at), event, subject.head_sha, dispatch.fate, fate_of(dispatch)
    )
