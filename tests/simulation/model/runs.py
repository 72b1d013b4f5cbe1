"""What one run may have come to, in the eyes of the relay."""

from itertools import chain, combinations, product
from typing import NamedTuple

from tests.simulation.facts import PASSING

RUNNING = "pending"
WORST_FIRST = ["failure", "timed_out", "action_required", "cancelled", RUNNING, "success", "neutral", "skipped"]


class View(NamedTuple):
    state: str  # failure, cancelled (with no failed job), pending, silent (pending for too long) or success
    results: tuple  # each job's name, with its latest attempt's conclusion


def worst(conclusions):
    return min(conclusions, key=WORST_FIRST.index)


def views(moment, run):
    """None stands for a run that the relay has not heard of."""
    known = {_gist(report): report for report in run.reports if moment.knows(report)}
    doubtful = {_gist(report): report for report in run.reports if _gist(report) not in known}
    found = set()
    for some in chain.from_iterable(combinations(doubtful.values(), count) for count in range(len(doubtful) + 1)):
        found |= _views_from(moment, run, [*known.values(), *some])
    return found


def deduced(run, attempt, job):
    """What GitHub's answers can make of a job whose end report is lost."""
    truth = attempt.results[job] or RUNNING
    # It also stands for the legs that share its name, even those that never report.
    legs = {result or RUNNING for leg, result in attempt.results.items() if leg.name == job.name}
    truths = {truth} | {
        each for each in legs if run.repo.can_be_asked and (each == RUNNING or worst([each, truth]) == each)
    }
    if run.repo.gives_job_ids or job.own_name is None:
        return truths
    # It cannot be found. Then it takes the run's conclusion, but a pass only if no job of the run failed.
    if attempt.conclusion is None:
        return truths | {RUNNING}
    failures = {attempt.conclusion, *attempt.results.values()} - set(PASSING)
    return {*truths, *failures, "failure" if failures else "success"}


def _gist(report):
    return report.number, report.job, report.conclusion


def _views_from(moment, run, heard):
    if not heard:
        return {None}
    names = list(dict.fromkeys(report.job.name for report in heard))
    results_of = _results_of_legs if run.repo.on_buildkite else _results_of_job
    each = [results_of(moment, run, [report for report in heard if report.job.name == name]) for name in names]
    return {
        View(state, tuple(sorted(zip(names, results, strict=True))))
        for results in product(*each)
        for state in _states(moment, run, heard, worst(results), RUNNING in results)
    }


def _results_of_job(moment, run, reports):
    """Its latest attempt counts. Matrix legs that share a name are one job, of which the worse result stands."""
    latest = max(report.number for report in reports)
    reports = [report for report in reports if report.number == latest]
    ended = {report.job: report.conclusion for report in reports if report.conclusion}
    silent = [each for report in reports if report.job not in ended for each in _of_silent_job(moment, run, report)]
    return {worst([*ended.values(), *each]) for each in [(), *zip(silent)]} if ended else set(silent)


class _Leg(NamedTuple):
    number: int
    job: object
    result: str
    has_ended: bool  # by its own report

    @property
    def turn(self):
        return self.has_ended, self.result not in (RUNNING, *PASSING)


def _results_of_legs(moment, run, reports):
    """Each is a job, of which the latest attempt counts. But a retry does not say which leg it is of."""
    ends_last = sorted(reports, key=lambda report: (report.number, bool(report.conclusion)))
    each = [
        [
            _Leg(report.number, report.job, result, bool(report.conclusion))
            for result in ([report.conclusion] if report.conclusion else _of_silent_job(moment, run, report))
        ]
        for report in {(report.number, report.job): report for report in ends_last}.values()
    ]
    found = set()
    for legs in product(*each):
        truly_standing = {leg.job: leg for leg in legs}.values()
        found |= {worst(leg.result for leg in standing) for standing in [truly_standing, *_left_by_retries([], legs)]}
    return found


def _left_by_retries(standing, legs):
    """A retry replaces a leg that has not reported its end, else one that passed, and last one that failed."""
    if not legs:
        yield standing
        return
    retry, *later = legs
    earlier = [leg for leg in standing if leg.number < retry.number]
    # A third attempt is of a leg that has had a second.
    earlier = [leg for leg in earlier if leg.number == earlier[-1].number]
    for replaced in [leg for leg in earlier if leg.turn == min(each.turn for each in earlier)] or [None]:
        yield from _left_by_retries([*(leg for leg in standing if leg is not replaced), retry], later)


def _of_silent_job(moment, run, start):
    facts, overdue_at = moment.facts, start.overdue_at
    found = deduced(run, start.attempt, start.job) if run.repo.can_be_asked else set()
    may_go_unanswered = not run.repo.can_be_asked or run.repo.name in facts.uninstalled
    if moment.now >= overdue_at and (may_go_unanswered or facts.faults_until >= overdue_at):
        found.add("timed_out")
    if not moment.is_calm or (run.repo.can_be_asked and start.attempt.conclusion is None):
        found.add(RUNNING)
    return found


def _states(moment, run, heard, worst_result, has_running_job):
    if worst_result not in ("cancelled", RUNNING, *PASSING):
        return {"failure"}
    # A re-run that has not reported is unknown to the relay, unless it happens to ask.
    attempts = run.attempts[max(run.attempts.index(report.attempt) for report in heard) :]
    if worst_result == "cancelled":
        is_plain = not has_running_job and all(attempt.conclusion == "cancelled" for attempt in attempts)
        return {"cancelled"} if is_plain else {"cancelled", "failure"}
    if has_running_job:
        return {"pending"}
    if not run.repo.can_be_asked:
        return _by_final_report(moment, heard)
    states = {attempt.conclusion or "pending" for attempt in attempts}
    if run.repo.name in moment.facts.uninstalled:
        states |= _waiting(moment)
    # GitHub is asked soon after the last report, and then less and less often.
    ends = {report.job for report in heard if report.conclusion and report.attempt is attempts[0]}
    is_prompt = len(ends) == len(run.workflow.jobs) and attempts[-1].ended_at <= moment.known_by
    is_prompt = is_prompt and len(attempts) == 1 and all(map(moment.knows, heard))
    last_heard = max(report.first_sent_at for report in heard)
    is_prompt = is_prompt and not moment.facts.may_have_had_wrong_clock(last_heard, last_heard)
    return states if moment.is_calm or is_prompt else states | {"pending"}


def _by_final_report(moment, heard):
    """A retry outdates it. Buildkite counts each job's attempts, so the relay cannot always tell which came later."""
    finals, last = [report for report in heard if report.is_final], max(heard, key=lambda report: report.number)
    latest = max((report.attempt for report in heard), key=lambda attempt: attempt.ended_at)
    is_over = {any(each.number == last.number for each in finals), any(each.attempt is latest for each in finals)}
    return ({"success"} if True in is_over else set()) | (_waiting(moment) if False in is_over else set())


def _waiting(moment):
    return {"silent"} if moment.is_calm else {"pending"}
