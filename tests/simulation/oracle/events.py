"""Promise 1: an acknowledged event reaches each repo that should get it."""

import math
from collections import defaultdict
from itertools import pairwise

from tests.simulation.model.counting import counting, predates_a_retarget


def missing(facts, given_up):
    received = {(each.delivery_id, each.repo) for each in facts.dispatches}
    unreached = [
        (event, repo.name)
        for event in facts.events
        if event.is_relayed and event.is_acknowledged and not _is_superseded(event, facts)
        for repo in facts.repos.values()
        if repo.wants_pull_requests and (event.id, repo.name) not in received
        if not _may_be_excluded(event, repo, facts) and not _met_a_pause(event, repo.name, facts)
        if not _was_sent_for_a_later_base(event, repo, facts)
    ]
    first_names = {name: repo.name for repo in facts.repos.values() for name in repo.names}
    dispatches = [row for row in given_up if row["kind"] == "dispatch" and row["cause"]]
    explained = {(row["delivery_id"], first_names[row["repo"]]) for row in dispatches}
    for event, repo in unreached:
        if not (repo in facts.uninstalled and (event.id, repo) in explained):
            yield f"{repo} never got {event.id}, and it is not shown as given up"


def not_caught_up(moment):
    """A repo whose checks count must come to have each open head, for its base and for each required workflow."""
    facts = moment.facts
    for pull in facts.open_pulls():
        head = pull.head_sha
        for repo in facts.repos.values():
            if not _is_owed(moment, pull, repo):
                continue
            ever = facts.dispatches_of(head, repo)
            sent = [each for each in ever if False in predates_a_retarget(moment, each)]
            # An L3 repo is sent a retargeted head again only if it has a check on it.
            if not (sent or (ever and repo.level == "L3")):
                yield f"{repo.name} never got {head}, the head of pull request {pull.number}, for its base"
            elif repo.level == "L4" and not _may_have_failed(moment, head, repo):
                ran = {run.workflow.name for run in facts.runs_on(head, repo) if run.reports}
                for name in set(facts.policies[-1].rules[repo.name].required) - ran:
                    if max(each.at for each in sent) < _required_since(facts, repo, name):
                        yield f"{repo.name} was not sent {head} again when its workflow {name} became required"


def _is_owed(moment, pull, repo):
    head = pull.head_sha
    if moment.is_open_at(pull.number, head) != {True} or repo.name in moment.facts.uninstalled:
        return False
    (state,), (rules,) = moment.pulls[pull.number], moment.rules(repo)
    has_checks = repo.level == "L4" or (repo.level == "L3" and repo.label in state.labels)
    is_free = False in moment.is_at_its_level(repo) or True in moment.is_waived(head, repo)
    return has_checks and not is_free and not state.is_excluded_by(rules)


def _may_have_failed(moment, head, repo):
    """Then a new workflow could not change the gate, and its catch-up may wait until a re-run has passed."""
    counted = [each for workflow in counting(moment, head, repo).values() for each in workflow if each]
    return any(view.state in ("failure", "cancelled") for _, view in counted)


def _required_since(facts, repo, name):
    since = -math.inf
    for before, after in pairwise(facts.policies):
        if name not in before.rules[repo.name].required:
            since = after.first_sent_at
    return since


def repeated(facts):
    """A repeat is due only to a fault that kept the sender from noting the copy before it."""
    latest = {}
    for dispatch in facts.dispatches:
        before = latest.get((dispatch.delivery_id, dispatch.repo))
        if before and before.sender.struck_at < before.at:
            yield f"{dispatch.repo} got {dispatch.delivery_id} again, though nothing went wrong after it was sent"
        latest[dispatch.delivery_id, dispatch.repo] = dispatch


def out_of_order(facts):
    """The run for an old head would cancel the new one's."""
    updated_at = {event.id: event.payload["pull_request"]["updated_at"] for event in facts.events if event.pull}
    newest = defaultdict(str)
    for dispatch in facts.dispatches:
        if time := updated_at.get(dispatch.delivery_id):
            pull = dispatch.repo, dispatch.payload["pr_number"]
            if time < newest[pull]:
                yield f"{dispatch.repo} got {dispatch.delivery_id} after a later event of its pull request"
            newest[pull] = max(time, newest[pull])


def _is_superseded(event, facts):
    if event.pull:
        events = facts.events_of(event.pull.number)
        return any(other.is_relayed for other in events[events.index(event) + 1 :])
    # Pushes bear no time, so the later is the one that the relay stored later.
    return event.payload["ref"].startswith("refs/tags/ciflow/trunk/") and any(
        other.payload.get("ref") == event.payload["ref"] and other.acknowledged_at > event.first_sent_at
        for other in facts.events
        if other is not event
    )


def _was_sent_for_a_later_base(event, repo, facts):
    """A late event for the old base would cancel the run that counts."""
    if not (event.pull and event.pull.is_open):
        return False
    events = facts.events_of(event.pull.number)
    retargets = [other.first_sent_at for other in events[events.index(event) + 1 :] if other.is_a_retarget]
    sent = [each.at for each in facts.dispatches_of(event.pull.head, repo) if each.pr_number == event.pull.number]
    return bool(retargets and sent) and min(retargets) < max(sent)


def _may_be_excluded(event, repo, facts):
    return event.pull and any(event.pull.is_excluded_by(policy.rules[repo.name]) for policy in facts.policies)


def _met_a_pause(event, repo, facts):
    return any(
        facts.lowest_level(repo, each.began_at, each.ended_at) == "paused" for each in facts.tries(event.id, repo)
    )
