"""Gathers what became of a pull request at each backend."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypedDict

from crcr.core.errors import UnseenPullRequest
from crcr.core.repo_names import repo_key
from crcr.diagnostics.explanations import Explanation, Trail, explain
from crcr.dispatch.store import Dispatches
from crcr.gate.read_gate import ReadGate
from crcr.levels.read_levels import ReadStandings
from crcr.pulls.store import PullRequests
from crcr.results.store import Jobs


class PullExplanation(TypedDict):
    pr_number: int
    head_sha: str | None
    repos: list[Explanation]


@dataclass(frozen=True)
class Explain:
    read_standings: ReadStandings
    read_gate: ReadGate
    pulls: PullRequests
    dispatches: Dispatches
    jobs: Jobs

    def __call__(self, number: int, *, for_maintainer: bool) -> PullExplanation:
        standings, pull = self.read_standings(), self.pulls.numbered(number)
        if pull is None:
            raise UnseenPullRequest(number)
        head_sha = pull.latest_commit
        dispatches, jobs = defaultdict(list), defaultdict(list)
        for delivery_id in {*pull.deliveries, *(sent.delivery_id for sent in pull.head.sent)}:
            for name, dispatch in self.dispatches.of_event(delivery_id).items():
                dispatches[name].append(dispatch)
        for job in self.jobs.of_commit(head_sha) if head_sha else ():
            jobs[repo_key(job.repo)].append(job if for_maintainer else job.for_visitors)
        backends = sorted(standings.rules.allowlist.backends, key=lambda backend: backend.key)
        findings = {finding.repo: finding for finding in self.read_gate.findings_on(pull, standings)}
        trails = [
            Trail(
                standing := standings.of_backend(backend),
                head_sha,
                pull.labels,
                dispatches[backend.key],
                self.read_gate.select_runs(jobs[backend.key], standings.rules.policy).jobs,
                findings.get(backend.repo),
                self.read_gate.read_exclusion(standings.rules.policy.of(backend.repo).filters, number, pull.snapshot),
                is_waived=pull.waiver_of(backend.repo, head_sha) is not None,
                is_visible=for_maintainer or standing.is_public,
                is_outdated=all(pull.was_retargeted_after(each.subject) for each in dispatches[backend.key]),
            )
            for backend in sorted(backends, key=lambda backend: backend.level, reverse=True)
        ]
        explanations = [explain(trail, standings.now) for trail in trails]
        return {"pr_number": number, "head_sha": head_sha, "repos": explanations}
