"""Promise 3, second half: the gate never passes when it must not, and comes to show the truth."""

from tests.simulation.model import gate

NAME = "crcr/gate"
NO_GATE = "nothing"


def early(moment, head):
    """For a pass that is written now."""
    for repo in moment.facts.repos.values():
        if repo.level == "L4" and "success" not in (allowed := gate.states_of(moment, head, repo)):
            yield f"the gate on {head} passed, though {repo.name} made it {' or '.join(sorted(allowed))}"


def judged(moment, may_wait=()):
    """Each open head, with what its gate shows and may show. Those that `may_wait` for the quota may be behind."""
    for pull in moment.facts.open_pulls():
        if moment.is_open_at(pull.number, pull.head_sha) == {True}:
            allowed = gate.states(moment, pull.head_sha) | ({NO_GATE} if _may_be_missing(moment) else set())
            allowed |= {"failure", "pending"} if pull in may_wait else set()
            yield pull.head_sha, (pull.gate.conclusion or "pending") if pull.gate else NO_GATE, allowed


def _may_be_missing(moment):
    """There is none until the allowlist has had an L4 repo."""
    facts = moment.facts
    waiting = {each.repo for each in facts.downgrades if each.since < 0 and each.until > moment.known_by}
    return all(repo.name in waiting for repo in facts.repos.values() if repo.level == "L4")
