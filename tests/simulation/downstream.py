"""The backends' CI: it runs each workflow on each dispatch, and reports as well or as badly as its plan says."""

import re
from dataclasses import dataclass, field, replace

from crcr_cli.sandbox.upstream import Delivery
from tests.simulation.facts import PASSING, Dispatch, Report, Run

TOKEN_REUSE = 200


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
    dies_before: str | None = None  # a job, or "the end"
    lingers: float = 1
    tries: int = 1  # of a report that gets no answer


class Downstream:
    def __init__(self, sandbox, facts, agenda, plan):
        """`plan` is given the repo, the workflow and the attempt. It returns None to ignore a dispatch."""
        self._facts, self._agenda, self._plan = facts, agenda, plan
        self.backends = {name: sandbox.backend(name) for name in facts.repos}
        self._latest_attempts = {}
        self._tokens = {}
        self.busy = 0

    def watch(self, path, body, reply, invocation):
        if found := re.fullmatch("/repos/(.+)/dispatches", path):
            self._receive(Dispatch(found[1], body["client_payload"], self._agenda.now, invocation))
        elif found := re.search(r"/runs/(\d+)/(rerun.*)", path):
            self.rerun(next(run for run in self._facts.runs if run.id == int(found[1])), whole=found[2] == "rerun")

    def rerun(self, run, *, whole):
        self._agenda.note(f"{run.repo} re-runs {run.id}")
        jobs = self._facts.repos[run.repo].workflows[run.workflow]
        ended = {job: conclusion for attempt in run.attempts for job, conclusion in attempt.jobs.items()}
        failed = [job for job in jobs if ended.get(job) not in PASSING]
        attempt = self._latest_attempts[run].rerun()
        plan = self._plan(self._facts.repos[run.repo], run.workflow, attempt.attempt) or RunPlan()
        self._begin(run, attempt, jobs if whole else failed or jobs, plan)

    def _receive(self, dispatch):
        self._facts.dispatches.append(dispatch)
        self._agenda.note(f"{dispatch.repo} receives {dispatch.delivery_id} for {dispatch.payload.get('head_sha')}")
        repo = self._facts.repos[dispatch.repo]
        for workflow, jobs in repo.workflows.items():
            if plan := self._plan(repo, workflow, 1):
                attempt = self.backends[repo.name].new_run(Delivery("", b"", dispatch.delivery_id), workflow)
                run = Run(attempt.id, workflow, dispatch, attempt.backend.repo.runs[attempt.id])
                self._facts.runs.append(run)
                self._begin(run, attempt, jobs, plan)

    def _begin(self, run, attempt, jobs, plan):
        self._latest_attempts[run] = attempt
        self._start(self._run(run, attempt, jobs, plan))

    def _start(self, actor, after=0):
        def counted():
            yield from actor
            self.busy -= 1

        self.busy += 1
        self._agenda.start(counted(), after)

    def _run(self, run, attempt, jobs, plan):
        for name in jobs:
            job = plan.jobs.get(name, JobPlan())
            yield job.waits
            if plan.dies_before == name:
                break
            attempt.state.jobs[name] = None
            self._report(run, attempt, Report(attempt=attempt.attempt, job=name, conclusion=None), job, plan)
            if job.conclusion is None:
                return
            yield job.takes
            attempt.state.jobs[name] = job.conclusion
            self._report(run, attempt, Report(attempt=attempt.attempt, job=name, conclusion=job.conclusion), job, plan)
        yield plan.lingers
        attempt.end("failure" if plan.dies_before else None)
        self._agenda.note(f"{run.repo} run {run.id}/{attempt.attempt} ends: {attempt.state.conclusion}")

    def _report(self, run, attempt, report, job, plan):
        for delay in job.end_reports if report.conclusion else job.start_reports:
            self._start(self._send(run, attempt, replace(report), plan.tries), delay)

    def _send(self, run, attempt, report, tries):
        report.first_sent_at = self._agenda.now
        run.reports.append(report)
        what = (
            f"{run.repo} {run.workflow}/{report.job} of run {run.id}/{report.attempt}: {report.conclusion or 'start'}"
        )
        for _ in range(tries):
            self._agenda.note(f"report {what}")
            reply = attempt.send(attempt.report(report.job, report.conclusion), self._token(attempt))
            if reply.status == 200 and reply.json["status"] != "ignored":
                report.acknowledged_at = self._agenda.now
                return
            if reply.status < 500:
                self._facts.wrongly_refused.append(f"{what} was answered {reply.json}")
                return
            yield 5

    def _token(self, attempt):
        """Signing is slow, so one serves for as long as it is valid."""
        key = attempt.id, attempt.attempt, self._agenda.now // TOKEN_REUSE
        if key not in self._tokens:
            self._tokens[key] = attempt.backend.issuer.token(attempt.claims())
        return self._tokens[key]
