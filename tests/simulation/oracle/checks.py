"""Promise 2, second half: a check comes to show its result. Promise 3, first half: none stays pending for nothing."""

from itertools import product

from tests.simulation.facts import PASSING
from tests.simulation.model.counting import counting
from tests.simulation.model.runs import RUNNING, deduced, views, worst
from tests.simulation.oracle import gate

NO_CHECK = "no check"


def wrong(moment, upstream):
    facts = moment.facts
    for head, repo in dict.fromkeys((run.dispatch.tested_head, run.repo) for run in facts.runs):
        if head is None:
            continue
        checks, workflows = upstream.checks(head), counting(moment, head, repo)
        runs = facts.runs_on(head, repo)
        for job in dict.fromkeys((run.workflow.name, report.job.name) for run in runs for report in run.reports):
            allowed = _allowed(moment, head, repo, _results(moment, runs, workflows, job))
            if allowed and repo.level == "L3" and not _ran_for_a_labelled_pull(facts, runs, job):
                allowed |= {NO_CHECK}
            names = [f"crcr/{name}/{job[0]}/{job[1]}" for name in repo.names]
            present = [checks[name] for name in names if name in checks]
            if allowed is None or any(_is_left_by_the_old_relay(facts, check) for check in present):
                continue
            if not present and NO_CHECK not in allowed and not set(names) & facts.deleted_checks.get(head, set()):
                yield f"{names[-1]} on {head} is missing, and should show {' or '.join(sorted(allowed))}"
            for check in present:
                # One under the repo's former name need only block nothing.
                shown = check.conclusion or RUNNING
                if shown not in allowed and (check is present[-1] or shown not in PASSING):
                    yield f"{check.name} on {head} shows {shown}, not {' or '.join(sorted(allowed))}"


def _ran_for_a_labelled_pull(facts, runs, job):
    """The label of another pull request with that head need not bring a check."""
    labelled = {pull.number for pull in facts.open_pulls() if runs[0].repo.label in pull.state.labels}
    own = (run for run in runs if run.dispatch.pr_number in labelled and run.workflow.name == job[0])
    return any(report.job.name == job[1] for run in own for report in run.reports)


def _results(moment, runs, workflows, job):
    """Where two workflow files give one name, it shows the worse of their results."""
    each = []
    for file, counted in workflows.items():
        earlier = {
            _result(run, view, job) for run in runs if run.workflow.file == file for view in views(moment, run) if view
        } - {None}
        each.append({result for one in counted for result in _of_one_workflow(one, earlier, job)})
    shown = ([result for result in chosen if result != NO_CHECK] for chosen in product(*each))
    return {worst(results) if results else NO_CHECK for results in shown}


def _of_one_workflow(counted, earlier, job):
    if counted and (result := _result(*counted, job)):
        return {result}
    if not earlier:
        return {NO_CHECK}
    # The run that counts has no such job. Once that run has passed, no red check may stay.
    has_passed = counted and counted[1].state == "success"
    return {NO_CHECK, *PASSING, *(earlier & {RUNNING} if has_passed else earlier)}


def _result(run, view, job):
    return dict(view.results).get(job[1]) if run.workflow.name == job[0] else None


def _allowed(moment, head, repo, results):
    """None where any state is right."""
    facts = moment.facts
    if repo.level in ("L1", "L2"):
        return {NO_CHECK}
    if facts.shows_failed_jobs_only and results & {RUNNING, *PASSING}:
        results |= {NO_CHECK}
    if repo.level == "L3" and facts.has_hud and facts.was_listed_below_l3(repo.name, 0, moment.now):
        # The merge bot cannot excuse a failure whose row in the HUD is stamped L2.
        results |= {"neutral"}
    pulls = [pull for pull in facts.open_pulls() if pull.head_sha == head]
    if not pulls:
        # Changes of level, label and waiver reach only the heads of open pull requests.
        is_plain = facts.lowest_level(repo.name, 0, moment.now) == "L4" and len(facts.runs_on(head, repo)) == 1
        is_plain = is_plain and not any(waiver.head == head for waiver in facts.waivers)
        return results if is_plain else None
    is_wanted = repo.level == "L4" or any(repo.label in pull.state.labels for pull in pulls)
    is_shown = {is_wanted and a and not b for a in moment.is_at_its_level(repo) for b in moment.is_waived(head, repo)}
    return (results if True in is_shown else set()) | ({NO_CHECK, *PASSING} if False in is_shown else set())


def left_pending(facts, upstream):
    for check in upstream.repo.check_runs.values():
        if check.conclusion or _is_left_by_the_old_relay(facts, check):
            continue
        # The newest gate is judged as a gate.
        if not (check is upstream.checks(check.head_sha).get(gate.NAME) or _has_a_live_job(facts, check)):
            yield f"check {check.id}, {check.name} on {check.head_sha}, is pending with no live job behind it"


def _has_a_live_job(facts, check):
    return any(
        RUNNING in deduced(run, run.attempts[-1], job)
        for run in facts.runs
        if check.external_id.partition(":")[0] == run.id
        for job in run.attempts[-1].results
        if check.name in (f"crcr/{name}/{run.workflow.name}/{job.name}" for name in run.repo.names)
    )


def _is_left_by_the_old_relay(facts, check):
    """Its job never reported to this relay, which so knows nothing of it."""
    if check.conclusion or check.id not in facts.old_relays_checks:
        return False
    run, job = facts.old_relays_checks[check.id]
    return not any(report.is_acknowledged and report.job == job for report in run.reports)
