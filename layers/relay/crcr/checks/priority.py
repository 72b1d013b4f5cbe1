"""How urgent the write of a check is."""

from collections.abc import Mapping

from crcr.gate.model import Gate
from crcr.gate.rules import State
from crcr.github.budget import Priority
from crcr.github.check_runs import Check
from crcr.levels.effective_level import Standing
from crcr.results.model import Conclusion, Job, PostedCheck


def of_gate(gate: Gate, wanted: Check, states: Mapping[str, State]) -> Priority:
    """`states` are those that `wanted` shows."""
    if gate.check is None:
        return Priority.NEW_GATE
    if gate.check.conclusion is wanted.conclusion:
        # Without a fingerprint, GitHub may have deleted it.
        return Priority.RESULT if gate.check.fingerprint else Priority.NEW_GATE
    if not _passes(wanted):
        if _passes(gate.check):
            return Priority.BLOCK
        return Priority.NEW_GATE if wanted.conclusion is Conclusion.FAILURE else Priority.GATE
    blockers = {states.get(repo) for repo in gate.blocked_by}
    if State.WAIVED in blockers:
        return Priority.NEW_GATE
    return Priority.FREE if blockers & {State.DOWNGRADED, None} else Priority.GATE


def of_job(job: Job, wanted: Check, standing: Standing | None, *, is_waived: bool = False) -> Priority:
    if job.check is None:
        return Priority.START if wanted.conclusion is None else Priority.RESULT
    if _passes(job.check) or not _passes(wanted):
        return Priority.RESULT
    if is_waived:
        return Priority.NEW_GATE
    is_set_aside = wanted.conclusion is Conclusion.NEUTRAL or standing is None or standing.overrides
    return Priority.FREE if is_set_aside else Priority.RESULT


def freed_of(check: PostedCheck | None, states: Mapping[str, State]) -> set[str]:
    """The repos whose return may turn this gate red."""
    return {repo.lower() for repo, state in states.items() if state is State.DOWNGRADED} if _passes(check) else set()


def _passes(check: Check | PostedCheck | None) -> bool:
    return check is not None and check.conclusion is not None and check.conclusion.passes
