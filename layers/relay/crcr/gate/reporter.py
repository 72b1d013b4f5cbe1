"""Tells a commit's gate of whatever about a job could change it."""

from dataclasses import dataclass

from crcr.gate.store import Gates
from crcr.levels.effective_level import Standings
from crcr.pulls.store import PullRequests
from crcr.results.model import Job
from crcr.results.reporter import Reporter
from crcr.results.store import Jobs
from crcr.storage.tables import Address
from crcr.tasks.enqueue import Nudges


@dataclass(frozen=True)
class GateReporter(Reporter):
    gates: Gates
    nudges: Nudges

    def should_report(self, job: Job, standings: Standings) -> bool:
        standing = standings.of(job.repo)
        return job.can_have_check and standing is not None and standing.is_required

    def to_read(self, job: Job, standings: Standings) -> list[Address]:
        return [self.gates.address(self.gates.key(job.commit_id))]

    def report(self, job: Job, standings: Standings) -> Job:
        key = self.gates.key(job.commit_id)
        if not ((gate := self.gates.get(key)) and gate.is_unchanged_by(job)):
            self.nudges.mark(self.gates, key)
        return job


@dataclass(frozen=True)
class SupersededReporter(Reporter):
    """Judges once, as a job ends, whether a later event cancelled it: a push after that did not."""

    jobs: Jobs
    pulls: PullRequests
    gate: GateReporter

    def should_report(self, job: Job, standings: Standings) -> bool:
        is_judged = job.imported is not None or job.reported.get("superseded") == job.result_digest
        return (job.was_cancelled or job.excuse is not None) and not is_judged

    def report(self, job: Job, standings: Standings) -> Job:
        pull = self.pulls.numbered(job.subject.pr_number) if job.was_cancelled else None
        excuse = "superseded" if pull and pull.has_event_after(job.subject, job.delivery_id, job.repo) else None
        judged = self.jobs.note_now(job, excuse=excuse, reported=job.reported | {"superseded": job.result_digest or ""})
        if excuse != job.excuse and self.gate.should_report(job, standings):
            self.gate.report(judged, standings)
        return judged
