"""Tells a commit's gate of whatever about a job could change it."""

from dataclasses import dataclass

from crcr.gate.store import Gates
from crcr.levels.effective_level import Levels
from crcr.pulls.store import PullRequests
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs
from crcr.storage.tables import Address
from crcr.tasks.enqueue import TaskQueue


@dataclass(frozen=True)
class GateReporter(Reporter):
    gates: Gates
    tasks: TaskQueue

    def should_report(self, job: Job, levels: Levels) -> bool:
        effective = levels.of(job.repo)
        return job.can_have_check and effective is not None and effective.is_required

    def to_read(self, job: Job, levels: Levels) -> list[Address]:
        return [self.gates.address(self.gates.key(job.commit_id))]

    def report(self, job: Job, levels: Levels) -> Job:
        key = self.gates.key(job.commit_id)
        if not ((gate := self.gates.get(key)) and gate.is_unchanged_by(job)):
            self.tasks.mark(self.gates, key)
        return job


@dataclass(frozen=True)
class SupersededReporter(Reporter):
    """Judges once, as a job ends, whether a later event cancelled it: a push after that did not."""

    jobs: Jobs
    pulls: PullRequests
    gate: GateReporter

    def should_report(self, job: Job, levels: Levels) -> bool:
        is_judged = job.imported is not None or job.reported.get("superseded") == job.result_digest
        return (job.was_cancelled or job.excuse is not None) and not is_judged

    def report(self, job: Job, levels: Levels) -> Job:
        pull = self.pulls.numbered(job.subject.pr_number) if job.was_cancelled else None
        excuse = "superseded" if pull and pull.has_event_after(job.subject, job.delivery_id, job.repo) else None
        judged = self.jobs.note_now(job, excuse=excuse, reported=job.reported | {"superseded": job.result_digest or ""})
        if excuse != job.excuse and self.gate.should_report(job, levels):
            self.gate.report(judged, levels)
        return judged
