"""The backends' CI: it runs each workflow on each dispatch, and reports as well or as badly as its plan says."""

import math
import re
from dataclasses import dataclass, field, replace

from crcr_sandbox.backends import send_callback
from crcr_sandbox.world import CheckRun
from tests.simulation.ci_systems import Actions, Buildkite
from tests.simulation.facts import PASSING, TIMEOUT, Attempt, Dispatch, Report

TOKEN_REUSE = 200
THE_END = "the end"


@dataclass(frozen=True)
class JobPlan:
    conclusion: str | None = "success"  # None if it never ends
    waits: float = 1
    takes: float = 2
    # How long after the fact each copy of a report is sent.
    start_reports: tuple = (0,)
    end_reports: tuple = (0,)


@dataclass(frozen=True)
class RunPlan:
    jobs: dict = field(default_factory=dict)  # any other goes by the default plan
    is_parallel: bool = False
    dies_before: object = None  # a job, or THE_END
    cancelled_after: float | None = None
    lingers: float = 1
    tries: int = 1  # of a report that gets no answer

    def of(self, job):
        return self.jobs.get(job, JobPlan())

    def timeline(self, jobs):
        """When each job starts and, with True, ends."""
        moments, time = [], 0
        for job in jobs:
            plan = self.of(job)
            start = plan.waits + (0 if self.is_parallel else time)
            time = start + plan.takes if plan.conclusion else math.inf
            moments += [(start, job, False), (time, job, True)]
        return sorted(moments, key=lambda moment: moment[0])


class Downstream:
    def __init__(self, sandbox, facts, agenda, story):
        self._sandbox, self._facts, self._agenda, self._story = sandbox, facts, agenda, story
        self.systems = {
            name: (Buildkite if repo.on_buildkite else Actions)(sandbox, repo) for name, repo in facts.repos.items()
        }
        self._plans = {}  # of each run's latest attempt
        self._tokens = {}
        self.busy = 0

    def watch(self, path, body, answer, invocation):
        if found := re.fullmatch("/repo(?:s|sitories)/(.+)/dispatches", path):
            (repo,) = (
                name
                for name, system in self.systems.items()
                if found[1] in (system.backend.repo.name, str(system.backend.repo.id))
            )
            payload = body["client_payload"]
            first_try = self._facts.tries(payload["delivery_id"], repo)[0]
            self._receive(Dispatch(repo, payload, self._agenda.now, first_try.began_at, invocation))
        elif found := re.search(r"/runs/(\d+)/(rerun.*)", path):
            self.rerun(next(run for run in self._facts.runs if run.id == found[1]), whole=found[2] == "rerun")

    def rerun(self, run, *, whole):
        ended = {job: conclusion for attempt in run.attempts for job, conclusion in attempt.results.items()}
        failed = [job for job in run.workflow.jobs if ended.get(job) not in PASSING]
        self.retry(run, run.workflow.jobs if whole else failed or run.workflow.jobs)

    def retry(self, run, jobs):
        self._agenda.note(f"{run.repo.name} re-runs {[str(job) for job in jobs]} of {run.id}")
        self._begin(run, jobs, self._story.plan(run.repo, run.workflow, len(run.attempts) + 1))

    def cancel(self, run):
        """The jobs that are running still report."""
        attempt = run.attempts[-1]
        if attempt.conclusion is None:
            for job in [job for job, conclusion in attempt.results.items() if conclusion is None]:
                self._set(run, job, "cancelled", is_last=False)
            self._end(run, "cancelled")

    def begin_under_the_old_relay(self, event):
        """That one dispatched it, and was told of each run's first start, for which it made a check."""
        pull, upstream = event.pull, self._sandbox.upstream.repo
        payload = {"event_type": "pull_request", "delivery_id": event.id, "payload": event.payload}
        payload |= {"pr_number": pull.number, "head_sha": pull.head, "base_ref": pull.base}
        for repo in (repo for repo in self._facts.repos.values() if repo.wants_pull_requests):
            self.systems[repo.name].backend.repo.dispatches.append({"client_payload": payload})
            dispatch = Dispatch(repo.name, payload, self._agenda.now, -math.inf, None)
            self._facts.dispatches.append(dispatch)
            for workflow in repo.workflows if repo.level == "L4" else ():
                plan, job = self._story.plan(repo, workflow, 1), workflow.jobs[0]
                plan = replace(plan, jobs=plan.jobs | {job: replace(plan.of(job), waits=0, start_reports=())})
                run = self._start_run(dispatch, workflow, plan)
                name = f"crcr/{repo.name}/{workflow.name}/{job.name}"
                check = CheckRun(self._sandbox.world.next_id(), name, pull.head, "in_progress")
                check.external_id = f"{run.id}:{pull.number}"
                upstream.check_runs[check.id] = check
                self._facts.old_relays_checks[check.id] = run, job

    def _receive(self, dispatch):
        self._facts.dispatches.append(dispatch)
        action, base = dispatch.payload["payload"].get("action", "push"), dispatch.payload.get("base_ref")
        about = f"{action} of #{dispatch.pr_number} at {dispatch.payload.get('head_sha')} into {base}"
        self._agenda.note(f"{dispatch.repo} receives {dispatch.delivery_id}: {about}")
        for event in self._facts.events:
            if event.id == dispatch.delivery_id:
                event.acted_on_at = min(event.acted_on_at, dispatch.at)
        repo = self._facts.repos[dispatch.repo]
        if repo.cancels_older_runs and not dispatch.is_of_a_push:
            for run in self._facts.runs:
                if run.repo is repo and run.dispatch.pr_number == dispatch.pr_number:
                    self.cancel(run)
        for workflow in repo.workflows:
            for plan in self._story.plans(repo, workflow, dispatch):
                self._start_run(dispatch, workflow, plan)

    def _start_run(self, dispatch, workflow, plan):
        run = self.systems[dispatch.repo].new_run(dispatch, workflow)
        self._agenda.note(f"{dispatch.repo} starts run {run.id} of {workflow.file}")
        self._facts.runs.append(run)
        self._begin(run, workflow.jobs, plan)
        return run

    def _begin(self, run, jobs, plan):
        attempt = Attempt()
        run.attempts.append(attempt)
        self._plans[run] = plan
        self.systems[run.repo.name].show(run)
        self._start(self._run(run, attempt, jobs, plan))
        if plan.cancelled_after is not None:
            self._agenda.after(plan.cancelled_after, lambda: attempt.conclusion or self.cancel(run))

    def _start(self, actor, after=0):
        def counted():
            yield from actor
            self.busy -= 1

        self.busy += 1
        self._agenda.start(counted(), after)

    def _run(self, run, attempt, jobs, plan):
        timeline, time = plan.timeline(jobs), 0
        for count, (at, job, is_end) in enumerate(timeline, 1):
            if at == math.inf:
                return
            yield at - time
            time = at
            if attempt.conclusion or plan.dies_before == job:
                break
            self._set(run, job, plan.of(job).conclusion if is_end else None, is_last=count == len(timeline))
        yield plan.lingers
        if attempt.conclusion is None:
            failed = {result for job, result in attempt.results.items() if not (job.may_fail and result == "failure")}
            failed -= set(PASSING)
            has_failed = plan.dies_before or failed - {"cancelled"}
            self._end(run, "failure" if has_failed else "cancelled" if failed else "success")

    def _end(self, run, conclusion):
        attempt = run.attempts[-1]
        attempt.conclusion, attempt.ended_at = conclusion, self._agenda.now
        attempt.results = {job: result or conclusion for job, result in attempt.results.items()}
        self.systems[run.repo.name].show(run)
        self._agenda.note(f"{run.repo.name} run {run.id}/{len(run.attempts)} ends: {conclusion}")

    def _set(self, run, job, conclusion, *, is_last):
        attempt, system, plan = run.attempts[-1], self.systems[run.repo.name], self._plans[run]
        attempt.results[job] = conclusion
        system.show(run)
        number, is_final = system.number(run, job), is_last and not run.repo.can_be_asked
        delays = plan.of(job).end_reports if conclusion else plan.of(job).start_reports
        if not delays:
            self._agenda.note(f"no report of {job} of run {run.id}/{number}: {conclusion or 'start'}")
        for delay in delays:
            report = Report(attempt=attempt, number=number, job=job, conclusion=conclusion, is_final=is_final)
            self._start(self._send(run, report, plan.tries), delay)

    def _send(self, run, report, tries):
        report.first_sent_at = self._agenda.now
        run.reports.append(report)
        system, state = self.systems[run.repo.name], f"{report.conclusion or 'start'}{', final' * report.is_final}"
        what = f"{run.repo.name} {run.workflow.name}/{report.job} of run {run.id}/{report.number}: {state}"
        for _ in range(tries):
            self._agenda.note(f"report {what}")
            sent_at = self._agenda.now
            is_clock_wrong = self._agenda.now <= self._facts.clock_is_wrong_until
            relays_time = self._agenda.now + min(0, self._facts.clock_offset) * is_clock_wrong
            report.overdue_at = min(report.overdue_at, int(relays_time) + TIMEOUT)
            reply = send_callback(self._sandbox.wire, system.body(run, report), self._token(system, run, report))
            if reply.status == 200 and reply.json["status"] != "ignored":
                report.acknowledged_at = self._agenda.now
                # One for the old relay's dispatch counts only once GitHub has confirmed it.
                report.acted_on_at = self._agenda.now if run.dispatch.sender else math.inf
                return
            if reply.status < 500 and not self._facts.may_have_had_wrong_clock(sent_at, self._agenda.now):
                self._facts.wrongly_refused.append(f"{what} was answered {reply.json}")
                return
            yield 5

    def _token(self, system, run, report):
        """Signing is slow, so one serves for as long as it is valid."""
        key = run, report.number, report.job, self._agenda.now // TOKEN_REUSE
        if key not in self._tokens:
            self._tokens[key] = system.issuer.token(system.claims(run, report))
        return self._tokens[key]
