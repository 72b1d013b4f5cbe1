"""Promise 4: a caller that is refused, or is not entitled, stores no job and changes no level."""


def let_in(facts):
    for intrusion in facts.intrusions:
        if intrusion.reply.status < 400 and intrusion.reply.json.get("status") != "ignored":
            yield f"an intruder ({intrusion.what}) was answered {intrusion.reply.status}"
        if intrusion.invocation.stored_work:
            yield f"an intruder ({intrusion.what}) had work stored"


def unentitled_jobs(stored):
    for row in stored.unreported:
        yield f"the API lists {row['job_name']} of {row['downstream_repo']}, which run {row['run_id']} never reported"


def unentitled_dispatches(facts):
    """The relay's own dispatches are all of a pull request, at a head that it has had."""
    relayed = {event.id for event in facts.events if event.is_relayed}
    heads = {(event.pull.number, event.pull.head) for event in facts.events if event.pull}
    for dispatch in facts.dispatches:
        is_real = dispatch.delivery_id in relayed or (dispatch.pr_number, dispatch.tested_head) in heads
        if not (is_real and facts.repos[dispatch.repo].wants_pull_requests):
            yield f"{dispatch.repo} got {dispatch.delivery_id}, which was not for it"


def changed_levels(facts, shown_repos, history, now):
    for repo in facts.repos.values():
        if (shown := shown_repos.get(repo.names[-1])) is None:
            yield f"{repo.names[-1]} is not listed"
            continue
        if shown["level"] != (level := facts.lowest_level(repo.name, now, now)):
            yield f"{repo.name} is at {shown['level']}, and its maintainers left it at {level}"
    for change in history:
        if change["kind"] not in ("formal", "expiry", "renamed") and change["by"] != "mia":
            yield f"the history has a {change['kind']} by {change['by']}"
