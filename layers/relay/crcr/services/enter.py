"""Enters a job's new state in the evaluator's ledger, its repo's pulse, and the results to compare with."""

from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from crcr.domain.evaluation.samples import LeftOut, sample_of
from crcr.domain.jobs import Conclusion, Job
from crcr.domain.text import digest
from crcr.services.compare import Compare
from crcr.stores.jobs import Jobs
from crcr.stores.ledger import Ledger
from crcr.stores.pulls import PullRequests
from crcr.stores.pulses import Pulses


@dataclass(frozen=True)
class EnterJob:
    jobs: Jobs
    pulls: PullRequests
    ledger: Ledger
    pulses: Pulses
    compare: Compare

    def __call__(self, job: Job) -> Job:
        """Returns it with what that has added."""
        turn, _, entered = (job.entered_as or "0:").partition(":")
        result = job.result and _digest_of(job.result)
        if (entered, job.compared_as) == (_digest_of((sample_of(job), job.triage)), result):
            return job
        facts: dict[str, object] = {}
        if job.compared_as != result:
            # Judged just once, as the job ends: a push after that did not cancel it.
            excuse = LeftOut.SUPERSEDED if self._was_superseded(job) else None
            facts = {"excuse": excuse, "comparison": self.compare(job), "compared_as": result}
        job = replace(job, **facts)
        facts["entered_at"] = self.ledger.enter(job.repo, [sample_of(job)], int(turn), job.entered_at)
        facts["entered_as"] = f"{int(turn) + 1}:{_digest_of((sample_of(job), job.triage))}"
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


def _digest_of(value: object) -> str:
    return digest(msgspec.json.encode(value).decode())[:8]
