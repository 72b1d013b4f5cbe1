"""Promise 3, second half: the gate never passes early, and comes to show the truth."""

from itertools import product

from tests.simulation.facts import PASSING

NAME = "crcr/gate"
WORST_FIRST = ["failure", "pending", "success"]


def early(facts, head, began_at, now):
    """For a pass that is written now. Its writer must know of all that was acknowledged before it began."""
    for repo, workflow in _required(facts, began_at, now):
        if _may_count_as_a_draft(facts, head, repo, began_at):
            continue
        runs = [run for run in facts.runs_on(head, repo, workflow) if run.reports]
        known = [run for run in runs if any(report.acknowledged_at < began_at for report in run.reports)]
        if not any(_has_passed(run, began_at) for run in facts.maybe_newest(runs, known)):
            yield f"the gate on {head} passed before the workflow {workflow} of {repo} had"


def wrong(facts, stored, now):
    for pull in facts.open_pulls():
        parts = [_states(facts, stored, pull.head_sha, *each) for each in _required(facts, now, now)]
        allowed = {min(states, key=WORST_FIRST.index, default="success") for states in product(*parts)}
        shown = (pull.gate.conclusion or "pending") if pull.gate else "nothing"
        if shown not in allowed:
            yield f"the gate on {pull.head_sha} shows {shown}, not {' or '.join(sorted(allowed))}"


def _required(facts, since, until):
    repos = [repo for repo in facts.repos.values() if facts.lowest_level(repo.name, since, until) == "L4"]
    return [(repo.name, workflow) for repo in repos for workflow in repo.workflows]


def _may_count_as_a_draft(facts, head, repo, known_by):
    """Webhooks are acted on some time after they are acknowledged. A dispatch shows that the relay has done so."""
    number = next(event.pr_number for event in facts.events if event.head == head)
    was_draft = any(event.is_of_a_draft for event in facts.events if event.pr_number == number)
    has_been_sent = any(
        (each.repo, each.payload["payload"].get("number")) == (repo, number) and each.tested_head
        for each in facts.dispatches
        if each.at < known_by
    )
    return was_draft and not facts.repos[repo].takes_drafts and not has_been_sent


def _has_passed(run, known_by):
    """A re-run that has not reported is unknown to the relay, so the attempt before it may still count."""
    known = max((report.attempt for report in run.reports if report.acknowledged_at < known_by), default=1)
    return any(attempt.conclusion in PASSING for attempt in run.attempts[known - 1 :])


def _states(facts, stored, head, repo, workflow):
    runs = [run for run in facts.runs_on(head, repo, workflow) if run in stored.by_run]
    states = {state for run in facts.maybe_newest(runs, runs) for state in _states_of_run(run, stored)}
    if not runs and any(run.repo == repo and run.attempts[-1].conclusion is None for run in facts.runs):
        # GitHub does not say which dispatch a live run is for, so any may be the one that is awaited.
        states.add("pending")
    if not runs or repo in facts.uninstalled:
        states.add("failure")
    return states


def _states_of_run(run, stored):
    rows = stored.latest(run).values()
    if any(row["conclusion"] not in (None, *PASSING) for row in rows):
        return {"failure"}
    known = max(row["run_attempt"] for row in rows)
    return {attempt.conclusion or "pending" for attempt in run.attempts[known - 1 :]}
