"""Plans the questions about a job: whether it has gone silent, and whether it ran out of time."""

from dataclasses import dataclass

from crcr.levels.effective_level import Levels
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs, Runs
from crcr.tasks.enqueue import TaskQueue
from crcr.timeouts import annotations, silence
from crcr.timeouts.store import TimeoutLookups


@dataclass(frozen=True)
class SilenceReporter(Reporter):
    runs: Runs
    tasks: TaskQueue

    def should_report(self, job: Job, levels: Levels) -> bool:
        return job.result is None

    def report(self, job: Job, levels: Levels) -> Job:
        key = self.runs.key(job.repo, job.run_id)
        at = silence.first_question(job, levels.rules.policy.timeout_of(job.repo))
        if (run := self.runs.get(key)) and run.work.marked(at) != run.work:
            self.tasks.mark(self.runs, key, at=at)
        return job


@dataclass(frozen=True)
class TimeoutReporter(Reporter):
    jobs: Jobs
    lookups: TimeoutLookups
    tasks: TaskQueue

    def should_report(self, job: Job, levels: Levels) -> bool:
        return annotations.needs_lookup(job) and job.reported.get("timeout") != job.result_digest

    def report(self, job: Job, levels: Levels) -> Job:
        self.tasks.create(self.lookups, annotations.lookup_for(job, self.jobs.key_of(job), levels.now))
        return self.jobs.note(job, reported=job.reported | {"timeout": job.result_digest})
