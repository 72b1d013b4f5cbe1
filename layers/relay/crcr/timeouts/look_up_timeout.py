"""Asks GitHub whether a job that failed or was cancelled had run out of time, and marks it for the metrics."""

from dataclasses import dataclass

from crcr.core.clock import Clock
from crcr.core.conclusion import Conclusion
from crcr.core.errors import GitHubError
from crcr.core.log import logger
from crcr.evaluator.reporter import JobLogReporter
from crcr.providers.actions_api import ActionsApi
from crcr.providers.model import ListedJob
from crcr.results.model import Job
from crcr.results.store import Jobs
from crcr.storage.session import Storage
from crcr.storage.tables import Key
from crcr.tasks.worker import Done, Task
from crcr.timeouts import annotations as timeouts
from crcr.timeouts.annotations import TimeoutLookup, has_passed
from crcr.timeouts.store import TimeoutLookups


@dataclass(frozen=True)
class LookUpTimeout(Task[TimeoutLookup]):
    store: TimeoutLookups
    jobs: Jobs
    storage: Storage
    actions: ActionsApi
    job_log: JobLogReporter
    clock: Clock

    def __call__(self, lookup: TimeoutLookup) -> Done[TimeoutLookup]:
        """A job that it cannot find out about stays unmarked, and the scorecard counts those."""
        key = Key(*lookup.job_key)
        self.storage.prefetch(lambda: [self.jobs.address(key)])
        job = self.jobs.get(key)
        if job is None or not timeouts.needs_lookup(job):
            return Done()
        try:
            found = self._on_github(job)
            if any(each.conclusion is None for each in found):
                return Done(again_at=timeouts.next_look(job, self.clock()))
            hit_timeout = any(self._timed_out(job.repo, each) for each in found[: timeouts.MOST_READ])
        except GitHubError as error:
            if not error.is_final:
                raise
            logger.info("Could not read a job's annotations", repo=job.repo, job=job.name, error=str(error))
            return Done()
        if hit_timeout or 0 < len(found) <= timeouts.MOST_READ:
            self.job_log.note_timeout(key, hit_timeout)
        return Done()

    def _on_github(self, job: Job) -> list[ListedJob]:
        """Those that the report may be about. While its sender is running, that one alone."""
        sender = self.actions.job(job.repo, job.run_id, timeouts.id_on_github(job) or "")
        if sender is None:
            return []
        if sender.conclusion is None or timeouts.is_about(job, sender):
            return [sender]
        listed = self.actions.jobs_of(job.repo, job.run_id, job.run_attempt)
        if named := [each for each in listed if each.is_named_like(job.name) and not has_passed(each)]:
            return named
        # A step with `continue-on-error` fails in a job that passes.
        return [sender] if sender.is_named_like(job.name) or not has_passed(sender) else []

    def _timed_out(self, repo: str, job: ListedJob) -> bool:
        return job.conclusion is Conclusion.TIMED_OUT or timeouts.says_timeout(self.actions.annotations(repo, job.id))
