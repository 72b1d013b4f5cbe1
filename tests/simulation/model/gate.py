"""What the gate on a head may say."""

from itertools import product

from tests.simulation.facts import TIMEOUT
from tests.simulation.model.counting import counting, may_have_failed_a_job

WORST_FIRST = ["failure", "pending", "success"]


def states(moment, head):
    each = [states_of(moment, head, repo) for repo in moment.facts.repos.values() if repo.level == "L4"]
    return _worst_of_each(each)


def states_of(moment, head, repo):
    """What one repo that is listed at L4 adds to it."""
    is_required, is_waived = moment.is_at_its_level(repo), moment.is_waived(head, repo)
    found = {"success"} if False in is_required or True in is_waived else set()
    if True not in is_required or False not in is_waived:
        return found
    workflows, is_excluded = counting(moment, head, repo), moment.is_excluded(head, repo)
    # An excluded repo is not applicable, unless it has ever failed on that head.
    has_failed = any(all(map(_has_a_failed_job, counted)) for counted in workflows.values())
    may_have_failed = any(may_have_failed_a_job(run) for run in moment.facts.runs_on(head, repo))
    if True in is_excluded and not has_failed:
        found.add("success")
    if False in is_excluded or may_have_failed:
        for rules, chosen in product(moment.rules(repo), product(*workflows.values())):
            found |= _by_workflows(moment, head, repo, rules.required, [each for each in chosen if each])
    return found | ({"failure"} if repo.name in moment.facts.uninstalled else set())


def _by_workflows(moment, head, repo, required, counted):
    parts = []
    for run, view in counted:
        part = {"cancelled": {"failure"}, "silent": _unanswered(moment, head, repo)}.get(view.state, {view.state})
        if view.state == "pending" and not moment.is_calm:
            part = _unanswered(moment, head, repo)
        # The gate need not wait for a workflow that is not among the required.
        is_awaited = not required or run.workflow.name in required
        parts.append(part if is_awaited or view.state in ("failure", "cancelled") else part | {"success"})
    if not counted:
        parts.append(_unanswered(moment, head, repo))
    for name in set(required) - {run.workflow.name for run, _ in counted}:
        # A required workflow that has been renamed in its file may be taken for the same.
        files = {run.workflow.file for run in moment.facts.runs_on(head, repo) if run.workflow.name == name}
        is_renamed = any(run.workflow.file in files for run, _ in counted)
        parts.append(_unanswered(moment, head, repo) | ({"success"} if is_renamed else set()))
    return _worst_of_each(parts)


def _unanswered(moment, head, repo):
    """Pending, but not for ever."""
    facts = moment.facts
    if moment.is_calm:
        # GitHub does not say which dispatch a live run is for, so any may be the one that is awaited.
        has_live_run = any(run.repo is repo and run.attempts[-1].conclusion is None for run in facts.runs)
        return {"failure", "pending"} if has_live_run and repo.can_be_asked else {"failure"}
    sent = [each.first_tried_at for each in facts.dispatches_of(head, repo) if each.at <= moment.known_by]
    return {"pending", "failure"} if sent and moment.now >= max(sent) + TIMEOUT - 1 else {"pending"}


def _has_a_failed_job(counted):
    return counted is not None and any(result in ("failure", "timed_out") for _, result in counted[1].results)


def _worst_of_each(parts):
    return {min(chosen, key=WORST_FIRST.index, default="success") for chosen in product(*parts)}
