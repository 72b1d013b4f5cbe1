"""Says why a run must not be started again. A backend's workflow cancels the other runs of a pull request."""

from dataclasses import dataclass

from crcr.buttons import wording as notes
from crcr.levels.effective_level import Levels
from crcr.pulls.store import PullRequests
from crcr.results.store import Jobs
from crcr.runs.select_runs import SelectRuns
from crcr.runs.selection import Reason


@dataclass(frozen=True)
class ReadObjection:
    pulls: PullRequests
    jobs: Jobs
    select_runs: SelectRuns

    def __call__(self, levels: Levels, repo: str, run_id: str, pr_number: int | None, sha: str) -> str | None:
        """What to tell the person, or None if nothing speaks against it."""
        if (effective := levels.of(repo)) is None or effective.is_paused:
            return notes.not_rerun("the backend is paused, or has left the allowlist")
        jobs, pull = self.jobs.of_commit(sha, repo), self.pulls.numbered(pr_number)
        own = [job for job in jobs if job.run_id == run_id]
        if pull and pull.snapshot and not pull.has_head(sha):
            # A trunk tag may be on another commit than the head.
            tagged = [push.delivery_id for push in pull.trunk_pushes.current]
            if not any(job.delivery_id in tagged for job in own):
                return notes.not_rerun("this is an old head, and its run would cancel the new one's")
        selection = self.select_runs(jobs, levels.rules.policy)
        if any(selection.why_left_out(job) is Reason.RETARGETED for job in own):
            return notes.not_rerun("that run was for the pull request's former base branch")
        others = (job for job in selection.jobs if job.result is None and job.run_id != run_id)
        if any(other.is_of_workflow_of(job) for other in others for job in own[:1]):
            return notes.not_rerun("a newer run is going, and this one would cancel it")
        return None
