"""Says why a run must not be started again. A backend's workflow cancels the other runs of a pull request."""

from dataclasses import dataclass

from crcr.domain import findings
from crcr.domain.standings import Standings
from crcr.domain.wording import notes
from crcr.stores.jobs import Jobs
from crcr.stores.pulls import PullRequests


@dataclass(frozen=True)
class ReadObjection:
    pulls: PullRequests
    jobs: Jobs

    def __call__(self, standings: Standings, repo: str, run_id: str, pr_number: int | None, sha: str) -> str | None:
        """What to tell the person, or None if nothing speaks against it."""
        if (standing := standings.of(repo)) is None or standing.is_paused:
            return notes.not_rerun("the backend is paused, or has left the allowlist")
        jobs, pull = self.jobs.of_commit(sha, repo), self.pulls.numbered(pr_number)
        own = [job for job in jobs if job.run_id == run_id]
        if pull and pull.snapshot and not pull.has_head(sha):
            # A trunk tag may be on another commit than the head.
            tagged = [push.delivery_id for push in pull.trunk_pushes.current]
            if not any(job.delivery_id in tagged for job in own):
                return notes.not_rerun("this is an old head, and its run would cancel the new one's")
        workflows = {job.workflow for job in own}
        newer = (job for job in findings.counted(jobs) if job.workflow in workflows and job.run_id != run_id)
        if any(job.result is None for job in newer):
            return notes.not_rerun("a newer run is going, and this one would cancel it")
        return None
