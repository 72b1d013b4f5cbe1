"""Enters a job's new state in the ledger, for the evaluator, and in its repo's pulse, for the pages."""

from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from crcr.domain.evaluation.samples import LeftOut, sample_of
from crcr.domain.jobs import Conclusion, Job
from crcr.domain.text import digest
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

    def __call__(self, job: Job) -> None:
        turn, _, entered = (job.entered_as or "0:").partition(":")
        if entered == _state_of(job):
            return
        # Judged just once, as the job ends: a push after that did not cancel it.
        job = replace(job, excuse=LeftOut.SUPERSEDED if self._was_superseded(job) else None)
        self.ledger.enter(job.repo, [sample_of(job)], turn=int(turn))
        self.pulses.beat(job)
        entered_as = f"{int(turn) + 1}:{_state_of(job)}"
        self.jobs.update(self.jobs.key_of(job), partial(replace, excuse=job.excuse, entered_as=entered_as))

    def _was_superseded(self, job: Job) -> bool:
        if job.result is None or job.result.conclusion is not Conclusion.CANCELLED:
            return False
        pull = self.pulls.numbered(job.subject.pr_number)
        return pull is not None and pull.has_event_after(job.subject, job.delivery_id, job.repo)


def _state_of(job: Job) -> str:
    return digest(msgspec.json.encode(sample_of(job)).decode())[:8]
