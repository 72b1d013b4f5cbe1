"""Takes a downstream job's report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain import limits
from crcr.domain.allowlist import SUBSCRIPTION_OF_EVENT, Backend
from crcr.domain.errors import Forbidden, Malformed, TooFrequent
from crcr.domain.jobs import Job, Run, Source
from crcr.domain.json_body import check_size, read_object
from crcr.domain.reports import Caller, Report, read_report
from crcr.domain.times import MINUTE
from crcr.log import log_context, logger
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.stores.dispatches import Dispatches, Events
from crcr.stores.jobs import Counters, Jobs, Runs
from crcr.stores.ledger import Tallies
from crcr.stores.levels import Configurations

# Under these a stranger's pull request to the downstream repo can run with its identity.
UNTRUSTED_TRIGGERS = ("pull_request", "pull_request_target")
UNDISPATCHED_KINDS = ("nightly", "periodic", "release", "late-report")


class _Unsupported(Exception):
    pass


class Receipt(Struct, frozen=True, omit_defaults=True):
    status: str
    reason: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    identify: Callable[[str], Caller]
    configurations: Configurations
    events: Events
    dispatches: Dispatches
    jobs: Jobs
    runs: Runs
    counters: Counters
    tallies: Tallies
    nudges: Nudges
    clock: Clock

    def __call__(self, token: str, body: bytes) -> Receipt:
        check_size(len(body))
        caller = self.identify(token)
        with log_context(repo=caller.repo):
            backend = self.configurations.subscriber(caller.repo, "pull_request")
            if backend is None:
                return _ignored(f"{caller.repo} is not in the allowlist")
            # Before the count, so that strangers cannot use up the repo's allowance.
            if caller.event_name in UNTRUSTED_TRIGGERS and not self._trusts_pull_requests(backend):
                raise Forbidden(f"a token minted under {caller.event_name} may not report; use repository_dispatch")
            self._count_callback(backend)
            try:
                return self._take(caller, backend, read_object(body))
            except _Unsupported as error:
                # It is a sign of life, and no fault of the sender's.
                self.tallies.count(Tallies.UNSUPPORTED, backend.repo)
                raise Malformed(str(error)) from None
            except Malformed:
                self.tallies.count(Tallies.INVALID, backend.repo)
                raise

    def _take(self, caller: Caller, backend: Backend, fields: dict[str, Any]) -> Receipt:
        kind = _kind_of(fields)
        if kind in SUBSCRIPTION_OF_EVENT and not backend.subscribes_to(kind):
            return _ignored(f"{backend.repo} is not subscribed to {SUBSCRIPTION_OF_EVENT[kind]} events")
        if kind in UNDISPATCHED_KINDS:
            raise _Unsupported(f"event_type {kind} is not supported: only dispatched runs can report")
        report = read_report(fields)
        with log_context(delivery_id=report.delivery_id):
            return self._store(self._new_job(caller, backend, report), report)

    def _trusts_pull_requests(self, backend: Backend) -> bool:
        return self.configurations.current().policy.of(backend.repo).allow_pull_request_tokens

    def _count_callback(self, backend: Backend) -> None:
        now = self.clock()
        if self.counters.count_callback(backend.repo, now) > limits.CALLBACKS_PER_MINUTE:
            raise TooFrequent(
                f"{backend.repo} is over the limit of {limits.CALLBACKS_PER_MINUTE:,} callbacks a minute",
                retry_after=MINUTE - now % MINUTE,
            )

    def _new_job(self, caller: Caller, backend: Backend, report: Report) -> Job:
        if report.run_id != caller.run_id:
            raise Forbidden(f"workflow.run_id is {report.run_id}, but the token's run_id is {caller.run_id}")
        if report.run_attempt not in (None, caller.run_attempt):
            raise Forbidden(
                f"workflow.run_attempt is {report.run_attempt}, but the token's run_attempt is {caller.run_attempt}"
            )
        run = self._run(backend, report)
        return Job(
            delivery_id=run.delivery_id,
            repo=run.repo,
            subject=run.subject,
            run_id=run.run_id,
            run_attempt=caller.run_attempt,
            workflow=report.workflow,
            name=report.job_name,
            dispatched_at=run.dispatched_at,
            run_reported_at=run.reported_at,
            reported_at=self.clock(),
            level=backend.level,
            verified_repo=caller.repo,
            private=caller.private,
        )

    def _run(self, backend: Backend, report: Report) -> Run:
        dispatch = self.dispatches.get(self.dispatches.key(report.delivery_id, backend.repo))
        if dispatch is None and self.events.get(self.events.key(report.delivery_id)) is None:
            raise Malformed(f"delivery_id {report.delivery_id} is unknown; dispatches are kept for 35 days")
        if dispatch is None or dispatch.dispatched_at is None:
            raise Forbidden(f"delivery_id {report.delivery_id} was not dispatched to {backend.repo}")
        first = Run(
            delivery_id=dispatch.delivery_id,
            repo=backend.repo,
            run_id=report.run_id,
            subject=dispatch.subject,
            dispatched_at=dispatch.dispatched_at,
            reported_at=self.clock(),
        )
        run = self.runs.upsert(self.runs.key_of(first), lambda stored: stored or first)
        if run.delivery_id != report.delivery_id:
            raise Forbidden(f"run {run.run_id} belongs to delivery {run.delivery_id}, which it reported first")
        return run

    def _store(self, new: Job, report: Report) -> Receipt:
        now = self.clock()
        counted = False
        before: Job | None = None

        def merge(stored: Job | None) -> Job:
            nonlocal counted, before
            before = stored
            if stored is None and not counted:
                self._count_job(new)
                counted = True
            job = stored if stored and stored.imported is None else new
            job = replace(job, url=job.url or report.url, check_run_id=job.check_run_id or report.check_run_id)
            job = replace(job, final=job.final or report.final)
            job = job.started(now) if report.result is None else job.completed(report.result, now)
            return job if job == stored else replace(job, work=job.work.marked(now))

        job = self.jobs.upsert(self.jobs.key_of(new), merge)
        if job != before:
            self.nudges.send(self.jobs, [job])
        if counted and before is not None:
            # Another report of this job won the race to create it, and was counted as well.
            self.counters.count_jobs(new, -1)
        status = "in_progress" if report.result is None else "completed"
        logger.info("Stored report", run_id=job.run_id, job=job.name, status=status)
        return Receipt(status, warnings=report.warnings + _clash(before, report, job))

    def _count_job(self, job: Job) -> None:
        if self.counters.count_jobs(job, 1) > limits.JOBS_PER_DISPATCH:
            raise Forbidden(f"this dispatch has reached the limit of {limits.JOBS_PER_DISPATCH:,} jobs")


def _kind_of(fields: dict[str, Any]) -> str:
    kind = fields.get("event_type")
    return kind if isinstance(kind, str) and kind else "pull_request"


def _ignored(reason: str) -> Receipt:
    logger.info("Ignored report", reason=reason)
    return Receipt("ignored", reason=reason)


def _clash(before: Job | None, report: Report, after: Job) -> tuple[str, ...]:
    earlier = before.result if before else None
    if earlier is None or earlier.source is not Source.REPORT or after.result is None:
        return ()
    if report.result in (None, earlier):
        return ()
    return (
        f"this job had already completed with another result; the worse stands ({after.result.conclusion}). "
        "Give each matrix leg its own job_name",
    )
