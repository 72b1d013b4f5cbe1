"""Infers which cancelled jobs of an export were cancelled by a later event of their pull request."""

from collections import defaultdict
from typing import NamedTuple

from crcr.core.conclusion import Conclusion
from crcr.evaluator.samples import LeftOut
from crcr_cli.exports.rows import Export, Row


class _Run(NamedTuple):
    dispatched_at: float
    repo: str
    first: Row

    def follows(self, other: "_Run") -> bool:
        """Not if it is another repo's, or another workflow's, run for the same event."""
        mine, theirs = self.first, other.first
        is_another_event = (mine.delivery_id, mine.head_sha) != (theirs.delivery_id, theirs.head_sha)
        is_a_repeat = (self.repo, mine.workflow) == (other.repo, theirs.workflow)
        return self.dispatched_at > other.dispatched_at and (is_another_event or is_a_repeat)


def mark_superseded(export: Export) -> None:
    cancelled = [
        (name, job)
        for name, repo in export.repos.items()
        for job in repo.jobs.values()
        if job.conclusion is Conclusion.CANCELLED and job.pr_number and not job.is_judged
    ]
    runs = _runs_of(export, {job.pr_number for _, job in cancelled})
    for name, job in cancelled:
        own = runs[job.pr_number][name, job.run_id]
        if any(
            run.dispatched_at <= (job.completed_at or 0) and run.follows(own) for run in runs[job.pr_number].values()
        ):
            job.excuse = LeftOut.SUPERSEDED


def _runs_of(export: Export, pr_numbers: set[int]) -> dict[int, dict[tuple[str, str], _Run]]:
    firsts: defaultdict[int, dict[tuple[str, str], Row]] = defaultdict(dict)
    for name, repo in export.repos.items() if pr_numbers else ():
        for job in repo.jobs.values():
            if job.pr_number in pr_numbers and (time := job.started_at or job.completed_at):
                first = firsts[job.pr_number].setdefault((name, job.run_id), job)
                began = first.started_at or first.completed_at or 0
                if time < began or (time == began and job.name < first.name):
                    firsts[job.pr_number][name, job.run_id] = job
    return {
        number: {
            key: _Run(job.received_at or job.time - (job.queue_time or 0), key[0], job) for key, job in runs.items()
        }
        for number, runs in firsts.items()
    }
