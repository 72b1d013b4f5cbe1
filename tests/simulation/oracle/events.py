"""Promise 1: an acknowledged event reaches each repo that should get it."""

from collections import defaultdict


def missing(facts, given_up):
    received = {(each.delivery_id, each.repo) for each in facts.dispatches}
    unreached = [
        (event, repo.name)
        for event in facts.events
        if event.is_relayed and event.is_acknowledged and not _is_superseded(event, facts)
        for repo in facts.repos.values()
        if repo.wants_pull_requests and (event.id, repo.name) not in received
        if (repo.takes_drafts or not event.is_of_a_draft) and not _met_a_pause(event, repo.name, facts)
    ]
    explained = {(row["delivery_id"], row["repo"]) for row in given_up if row["kind"] == "dispatch" and row["cause"]}
    for event, repo in unreached:
        if not (repo in facts.uninstalled and (event.id, repo) in explained):
            yield f"{repo} never got {event.id}, and it is not shown as given up"


def not_caught_up(facts, now):
    """Whatever was dropped during a pause, a repo whose checks count must come to have each open head."""
    received = {(each.repo, each.tested_head) for each in facts.dispatches}
    for pull in facts.open_pulls():
        for repo in facts.repos.values():
            is_owed = facts.has_checks(repo, pull, now) and repo.name not in facts.uninstalled
            if is_owed and (repo.name, pull.head_sha) not in received:
                yield f"{repo.name} never got {pull.head_sha}, the head of pull request {pull.number}"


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
    updated_at = {event.id: event.payload["pull_request"]["updated_at"] for event in facts.events if event.pr_number}
    newest = defaultdict(str)
    for dispatch in facts.dispatches:
        if time := updated_at.get(dispatch.delivery_id):
            pull = dispatch.repo, dispatch.payload["pr_number"]
            if time < newest[pull]:
                yield f"{dispatch.repo} got {dispatch.delivery_id} after a later event of its pull request"
            newest[pull] = max(time, newest[pull])


def _is_superseded(event, facts):
    if event.pr_number:
        later = facts.events[facts.events.index(event) + 1 :]
        return any(other.pr_number == event.pr_number and other.is_relayed for other in later)
    # Pushes bear no time, so the later is the one that the relay stored later.
    return event.payload["ref"].startswith("refs/tags/ciflow/trunk/") and any(
        other.payload.get("ref") == event.payload["ref"] and other.acknowledged_at > event.first_sent_at
        for other in facts.events
        if other is not event
    )


def _met_a_pause(event, repo, facts):
    return any(
        facts.lowest_level(repo, each.began_at, each.ended_at) == "paused" for each in facts.tries(event.id, repo)
    )
