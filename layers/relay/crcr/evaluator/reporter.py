"""Enters a job's new state in the evaluator's ledger, its repo's pulse, and the results to compare with."""

from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import asdict, replace

from crcr.app.platform import Clock
from crcr.comparison.reporter import Compare
from crcr.core.text import digest
from crcr.evaluator.job_log import Ledger
from crcr.evaluator.samples import LeftOut, sample_of
from crcr.history.store import Incidents
from crcr.pulls.store import PullRequests
from crcr.results.activity_store import Pulses
from crcr.results.model import Conclusion, Job
from crcr.results.store import Jobs
from crcr.storage.tables import Key
from crcr.tasks.enqueue import Nudges
from crcr.timeouts import annotations as timeouts
from crcr.timeouts.store import TimeoutLookups


@dataclass(frozen=True)
class EnterJob:
    jobs: Jobs
    pulls: PullRequests
    ledger: Ledger
    pulses: Pulses
    incidents: Incidents
    lookups: TimeoutLookups
    compare: Compare
    nudges: Nudges
    clock: Clock

    def __call__(self, job: Job) -> Job:
        """Returns it with what that has added."""
        return self._with_incident(self._entered(job))

    def timeout(self, key: Key, hit_timeout: bool) -> None:
        """Mostly without a pass over the job, which would read its gate."""
        if (read := self.jobs.get(key)) is None:
            return
        job, turn = replace(read, hit_timeout=hit_timeout), int((read.entered_as or "0").partition(":")[0])
        job = replace(job, entered_at=self.ledger.enter(job.repo, [sample_of(job)], turn, job.entered_at))

        def noted(stored: Job) -> Job:
            if stored == read and stored.work.claimed_until is None:
                # A cancelled run may have been taken for a duplicate, which one with a timeout is not.
                may_count = hit_timeout and job.can_have_check and job.outcome is None
                work = job.work.marked(self.clock() if may_count else None)
                return replace(job, entered_as=f"{turn + 1}:{_state_of(job)}", work=work)
            # A pass has come between, and either page may be the later one. The next enters it afresh.
            work = stored.work.marked(self.clock())
            return replace(stored, hit_timeout=hit_timeout, entered_as=f"{turn + 2}:", work=work)

        if stored := self.jobs.update(key, noted):
            self.nudges.send(self.jobs, [stored])

    def _with_incident(self, job: Job) -> Job:
        """At every pass, since one can be declared or withdrawn after the failure."""
        incident = job.failed_during(self.incidents.all()) if job.has_failed and job.can_have_check else None
        if incident != job.incident:
            self.jobs.update_soon(self.jobs.key_of(job), partial(replace, incident=incident))
        return replace(job, incident=incident)

    def _entered(self, job: Job) -> Job:
        turn, _, entered = (job.entered_as or "0:").partition(":")
        result = job.result and _digest_of(job.result)
        if (entered, job.compared_as) == (_state_of(job), result):
            return job
        facts: dict[str, object] = {}
        if job.compared_as != result:
            # Judged just once, as the job ends: a push after that did not cancel it.
            excuse = LeftOut.SUPERSEDED if self._was_superseded(job) else None
            facts = {"excuse": excuse, "comparison": self.compare(job), "compared_as": result}
            if timeouts.needs_lookup(job):
                self.nudges.create(self.lookups, timeouts.lookup_for(job, self.jobs.key_of(job), self.clock()))
        job = replace(job, **facts)
        facts["entered_at"] = self.ledger.enter(job.repo, [sample_of(job)], int(turn), job.entered_at)
        facts["entered_as"] = f"{int(turn) + 1}:{_state_of(job)}"
        # An open page is about to look for the comparison, and an excuse cannot be judged a second time.
        note = self.jobs.update if job.comparison or job.excuse else self.jobs.update_soon
        self.pulses.beat(job)
        note(self.jobs.key_of(job), partial(replace, **facts))
        return job

    def _was_superseded(self, job: Job) -> bool:
        if job.result is None or job.result.conclusion is not Conclusion.CANCELLED:
            return False
        pull = self.pulls.numbered(job.subject.pr_number)
        return pull is not None and pull.has_event_after(job.subject, job.delivery_id, job.repo)


def _state_of(job: Job) -> str:
    """Until its annotations are read it is the first release's, so that an upgrade enters no job again."""
    fields = asdict(sample_of(job))
    if fields["hit_timeout"] is None:
        del fields["hit_timeout"]
    return _digest_of((list(fields.values()), job.triage))


def _digest_of(value: object) -> str:
    return digest(msgspec.json.encode(value).decode())[:8]
