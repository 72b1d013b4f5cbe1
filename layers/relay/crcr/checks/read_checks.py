"""Finds how a job counts, and which of a commit's checks no longer show that."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from crcr.checks import rules as job_checks
from crcr.checks.rules import CheckContext
from crcr.core.level import Level
from crcr.core.repo_names import repo_key
from crcr.github.check_runs import Check, Write
from crcr.levels.effective_level import Levels
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests, SharedHeads
from crcr.results.model import Job
from crcr.runs.selection import CountedRuns
from crcr.runs.store import CountedRunLists


@dataclass(frozen=True)
class ReadChecks:
    pulls: PullRequests
    shared_heads: SharedHeads
    counted_runs: CountedRunLists

    def pulls_of(self, job: Job, rivals: Sequence[Job], levels: Levels) -> list[PullRequest]:
        return _showing(job, rivals, levels, self.pulls.numbered, self.shared_heads.numbers_at)

    def outdated(
        self, jobs: list[Job], pull: PullRequest | None, levels: Levels
    ) -> list[tuple[Job, Check | None, Write]]:
        numbers_at = cache(self.shared_heads.numbers_at)
        runs: dict[str, CountedRuns] = {}
        owners: defaultdict[str, dict[str, Job | None]] = defaultdict(dict)

        @cache
        def numbered(number: int | None) -> PullRequest | None:
            return pull if pull and number == pull.number else self.pulls.numbered(number)

        def context_of(job: Job, rivals: Sequence[Job]) -> CheckContext:
            if job.repo not in runs:
                runs[job.repo] = self.runs_of(job, levels)
            pulls = _showing(job, rivals, levels, numbered, numbers_at)
            return CheckContext.of(job, rivals, runs[job.repo], pulls, levels, owners[repo_key(job.repo)])

        return list(job_checks.outdated(jobs, context_of))

    def runs_of(self, job: Job, levels: Levels) -> CountedRuns:
        """They are not kept for a repo that has no checks."""
        return self.counted_runs.of(job) if levels.may_have_checks(job.repo) else CountedRuns.unknown(job)


def _showing(
    job: Job,
    rivals: Sequence[Job],
    levels: Levels,
    numbered: Callable[[int | None], PullRequest | None],
    numbers_at: Callable[[str], tuple[int, ...]],
) -> list[PullRequest]:
    """GitHub shows a check on every pull request that is open at its commit. With none, the job's own counts."""
    sha, own = job.subject.head_sha or "", numbered(job.subject.pr_number)
    numbers = {rival.subject.pr_number for rival in rivals}
    may_block = (job.result is None or job.has_failed) and levels.rules.allowlist.level_of(job.repo) is Level.L4
    if may_block or not (own and own.is_open_at(sha)):
        numbers.update(numbers_at(sha))
    known = [own, *map(numbered, sorted(filter(None, numbers - {job.subject.pr_number})))]
    return [pull for pull in known if pull and pull.is_open_at(sha)] or ([own] if own else [])
