"""Which run of a workflow counts for a head."""

import math

from tests.simulation.agenda import MINUTE
from tests.simulation.facts import PASSING
from tests.simulation.model.runs import views

# A twin cancels a run as it starts. What is reported later than this has another cause.
TWIN_CANCELS_WITHIN = 15 * MINUTE


def counting(moment, head, repo):
    """By workflow file, each run that may count with a view of it. None stands for no run."""
    by_file = {}
    for run in moment.facts.runs_on(head, repo):
        is_void = predates_a_retarget(moment, run.dispatch)
        seen = (views(moment, run) if False in is_void else set()) | ({None} if True in is_void else set())
        by_file.setdefault(run.workflow.file, {})[run] = seen
    return {file: _of_one_workflow(moment, seen) for file, seen in by_file.items()}


def predates_a_retarget(moment, dispatch):
    facts, head = moment.facts, dispatch.tested_head
    sharers = {event.pull.number for event in facts.events if event.pull and event.pull.head == head}
    retargets = [event for event in facts.events if event.is_a_retarget and event.pull.number in sharers]
    base, states = dispatch.payload.get("base_ref"), moment.pulls[dispatch.pr_number]
    own = [event for event in retargets if event.pull.number == dispatch.pr_number]
    is_for_another_base = not dispatch.is_of_a_push and all(state and state.base != base for state in states)
    is_earlier = any(dispatch.at + 1 < event.happened_at and moment.knows(event) for event in own)
    # A backend whose filters exclude the pull request gets no new run, and a failure still counts against it.
    rules = moment.rules(facts.repos[dispatch.repo])
    is_wanted = all(state and state.is_open_at(head) and not any(map(state.is_excluded_by, rules)) for state in states)
    if (is_for_another_base or is_earlier) and is_wanted:
        return {True}
    # The rules leave open what one pull request's retarget does to the runs of another with that head.
    began_at = min(
        [dispatch.first_tried_at, *(each.happened_at for each in facts.events if each.id == dispatch.delivery_id)]
    )
    return {False, any(began_at <= event.acted_on_at for event in retargets)}


def _of_one_workflow(moment, seen):
    def is_cancelled(view):
        return view is not None and view.state == "cancelled"

    gives_way = {run: _gives_way(moment, run, seen) for run in seen if any(map(is_cancelled, seen[run]))}
    firm = [run for run in seen if None not in seen[run] and True not in gives_way.get(run, ())]
    found = {
        (run, view)
        for run in seen
        if not any(_is_surely_newer(moment.facts, rival, run) for rival in firm)
        for view in seen[run] - {None}
        if not (is_cancelled(view) and gives_way[run] == {True} and firm)
    }
    return found | ({None} if all(None in each for each in seen.values()) else set())


def _gives_way(moment, run, seen):
    """Cancelling a re-run does not undo a failure."""
    failures = [report for report in run.reports if report.conclusion not in (None, "cancelled", *PASSING)]
    if any(map(moment.knows, failures)) and not run.repo.on_buildkite:
        return {False}
    may_have_failed = len(run.attempts) > 1 and may_have_failed_a_job(run)
    return _has_an_excuse(moment, run, seen) | ({False} if may_have_failed else set())


def may_have_failed_a_job(run):
    results = [each for attempt in run.attempts for each in (attempt.conclusion, *attempt.results.values())]
    ended = {(report.number, report.job) for report in run.reports if report.conclusion and report.is_acknowledged}
    may_time_out = any((report.number, report.job) not in ended for report in run.reports)
    return may_time_out or not set(results) <= set(PASSING)


def _has_an_excuse(moment, run, seen):
    """Whether a cancelled run was so because its pull request closed or moved on, or because of a twin."""
    dispatch, others = run.dispatch, [other for other in seen if other is not run and other.reports]
    is_there = moment.is_open_at(dispatch.pr_number, dispatch.tested_head)
    has_left = is_there == {False} and None not in moment.pulls[dispatch.pr_number] and not dispatch.is_of_a_push
    if has_left or any(None not in seen[other] and _surely_overlap(moment, run, other) for other in others):
        return {True}
    there = [event.pull.is_open_at(dispatch.tested_head) for event in moment.facts.events_of(dispatch.pr_number)]
    may_have_left = True not in there or not all(there[there.index(True) :])
    is_superseded = _has_a_later_event(moment.facts, dispatch)
    return {
        False,
        may_have_left or is_superseded or not all(_was_over(other, dispatch.first_tried_at) for other in others),
    }


def _has_a_later_event(facts, dispatch):
    """Of its pull request: one that was sent later, or that happened later though a fault had it sent first."""
    times = {event.id: event.happened_at for event in facts.events}
    own_time = times.get(dispatch.delivery_id, math.inf)
    return any(
        each.at > dispatch.at or times.get(each.delivery_id, -math.inf) > own_time
        for each in facts.dispatches
        if (each.repo, each.pr_number) == (dispatch.repo, dispatch.pr_number)
    )


def _surely_overlap(moment, run, other):
    """As their reports show."""
    if len(run.attempts) > 1 or len(other.attempts) > 1:
        return False
    if other.attempts[0].conclusion == "cancelled":
        # Then it need not be what cancelled this one.
        return False
    began_at = max(min(report.acted_on_at for report in each.reports) for each in (run, other))
    cancelled_at = max((report.acted_on_at for report in run.reports if report.conclusion == "cancelled"), default=0)
    if cancelled_at > run.dispatch.first_tried_at + TWIN_CANCELS_WITHIN - MINUTE:
        return False
    return began_at <= moment.known_by and all(began_at < _last_end_sent_at(moment, each) for each in (run, other))


def _last_end_sent_at(moment, run):
    ends = {}
    for report in reversed(run.reports):
        if report.conclusion:
            ends[report.job] = report
    return max((report.first_sent_at for report in ends.values() if moment.knows(report)), default=-math.inf)


def _was_over(run, time):
    ended = {(report.number, report.job) for report in run.reports if report.conclusion and report.acted_on_at < time}
    return run.attempts[-1].ended_at < time and all((report.number, report.job) in ended for report in run.reports)


def _is_surely_newer(facts, run, other):
    """By dispatch time, then build number or first report. Where tries overlap, either order is right."""
    if run.dispatch.delivery_id != other.dispatch.delivery_id:
        if not (run.dispatch.sender and other.dispatch.sender):
            return bool(run.dispatch.sender)
        # Below L3 the relay keeps no order but the clock's.
        if facts.clock_offset < 0 and facts.was_listed_below_l3(run.repo.name, other.dispatch.at, run.dispatch.at):
            return False
        copies = [each for each in facts.dispatches if each.delivery_id == other.dispatch.delivery_id]
        return run.dispatch.first_tried_at > max(each.at for each in copies if each.repo == other.repo.name)
    if run.repo.on_buildkite:
        return run.build_number > other.build_number
    began_at = min(report.first_sent_at for report in run.reports)
    return run is not other and any(report.acknowledged_at < began_at for report in other.reports)
