"""How urgent the write of a gate is."""

from collections.abc import Mapping

from crcr.checks.priority import passes
from crcr.core.conclusion import Conclusion
from crcr.core.repo_names import RepoKey, repo_key
from crcr.gate.model import Gate
from crcr.gate.rules import State
from crcr.github.budget import Priority
from crcr.github.check_runs import Check, PostedCheck


def of_gate(gate: Gate, wanted: Check, states: Mapping[str, State]) -> Priority:
    """`states` are those that `wanted` shows."""
    if gate.check is None:
        return Priority.NEW_GATE
    if gate.check.conclusion is wanted.conclusion:
        # Without a fingerprint, GitHub may have deleted it.
        return Priority.RESULT if gate.check.fingerprint else Priority.NEW_GATE
    if not passes(wanted):
        if passes(gate.check):
            return Priority.BLOCK
        return Priority.NEW_GATE if wanted.conclusion is Conclusion.FAILURE else Priority.GATE
    blockers = {states.get(repo) for repo in gate.blocked_by}
    if State.WAIVED in blockers:
        return Priority.NEW_GATE
    return Priority.FREE if blockers & {State.DOWNGRADED, None} else Priority.GATE


def freed_of(check: PostedCheck | None, states: Mapping[str, State]) -> set[RepoKey]:
    """The repos whose return may turn this gate red."""
    return {repo_key(repo) for repo, state in states.items() if state is State.DOWNGRADED} if passes(check) else set()
