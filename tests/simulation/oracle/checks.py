"""Promise 2, second half: a check comes to show its result. Promise 3, first half: none stays pending for nothing."""

from tests.simulation.facts import PASSING
from tests.simulation.oracle import gate

NO_CHECK = "no check"


def wrong(facts, stored, upstream, now):
    jobs = dict.fromkeys(
        (run.dispatch.tested_head, run.repo, run.workflow, job)
        for run in stored.by_run
        if run.dispatch.tested_head
        for job in stored.latest(run)
    )
    for head, repo, workflow, job in jobs:
        runs = [run for run in facts.runs_on(head, repo, workflow) if job in stored.latest(run)]
        results = {stored.latest(run)[job]["conclusion"] or "pending" for run in facts.maybe_newest(runs, runs)}
        name = f"crcr/{repo}/{workflow}/{job}"
        check = upstream.checks(head).get(name)
        shown = (check.conclusion or "pending") if check else NO_CHECK
        allowed = _allowed(facts, facts.repos[repo], head, results, now)
        if allowed and shown not in allowed:
            yield f"{name} on {head} shows {shown}, not {' or '.join(sorted(allowed))}"


def _allowed(facts, repo, head, results, now):
    """None where any state is right."""
    if repo.level in ("L1", "L2"):
        return {NO_CHECK}
    pull = next((pull for pull in facts.open_pulls() if pull.head_sha == head), None)
    if pull is None:
        # Changes of level and label reach only the heads of open pull requests.
        return results if facts.lowest_level(repo.name, 0, now) == "L4" else None
    return results if facts.has_checks(repo, pull, now) else {NO_CHECK, *PASSING}


def left_pending(facts, upstream):
    runs = {str(run.id): run for run in facts.runs}
    for check in upstream.repo.check_runs.values():
        if check.conclusion:
            continue
        if check.name == gate.NAME:
            # The newest is judged as a gate.
            is_live = upstream.checks(check.head_sha)[gate.NAME] is check
        else:
            attempt = runs[check.external_id.partition(":")[0]].attempts[-1]
            is_live = attempt.jobs.get(check.name.rpartition("/")[2], "not begun") is None
        if not is_live:
            yield f"check {check.id}, {check.name} on {check.head_sha}, is pending with no live job behind it"
