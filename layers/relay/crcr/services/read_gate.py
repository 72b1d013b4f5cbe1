"""Gathers what a gate depends on, by consistent reads, and judges it."""

from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain import findings
from crcr.domain.check_runs import Check
from crcr.domain.findings import Evidence, Finding
from crcr.domain.gates import Gate
from crcr.domain.levels import Level
from crcr.domain.pulls import PullRequest
from crcr.domain.standings import Standing, Standings
from crcr.services.resend import ReadSending
from crcr.stores.jobs import Jobs, Runs
from crcr.stores.pulls import PullRequests


class Verdict(Struct, frozen=True):
    pulls: list[PullRequest]  # those open at this head, the most recently active first
    findings: list[Finding]
    wanted: Check | None


@dataclass(frozen=True)
class ReadGate:
    pulls: PullRequests
    jobs: Jobs
    runs: Runs
    read_sending: ReadSending

    def __call__(self, gate: Gate, standings: Standings) -> Verdict:
        known = (self.pulls.numbered(number) for number in gate.pr_numbers)
        pulls = [pull for pull in known if pull and pull.is_open_at(gate.head_sha)]
        pulls.sort(key=lambda pull: -(pull.snapshot.updated_at if pull.snapshot else 0))
        if not pulls:
            # It stays as it is: completing it would pass any later pull request with this head.
            return Verdict([], [], None)
        if not standings.rules.has_gate:
            return Verdict(pulls, [], gate.turned_off())
        found = [self._finding(gate, pulls, standing, standings) for standing in standings.at_formal(Level.L4)]
        gate = replace(gate, open_prs=tuple(sorted(pull.number for pull in pulls)))
        return Verdict(pulls, found, gate.wanted(found, standings.rules.policy))

    def _finding(self, gate: Gate, pulls: list[PullRequest], standing: Standing, standings: Standings) -> Finding:
        repo, policy = standing.backend.repo, standings.rules.policy
        waiver = next(filter(None, (pull.waiver_of(repo, gate.head_sha) for pull in pulls)), None)
        if finding := findings.excused(standing, waiver):
            return finding
        jobs = findings.counted(self.jobs.of_commit(gate.head_sha, repo))
        runs = (self.runs.get(self.runs.key(repo, run_id)) for run_id in sorted({job.run_id for job in jobs}))
        stored_runs = {run.run_id: run for run in runs if run}
        evidence = Evidence(
            [job for job in jobs if job.run_id in stored_runs],
            stored_runs,
            self.read_sending(pulls[0], repo),
            head_since=pulls[0].head.since,
            is_active=pulls[0].was_active(standings.now - policy.catch_up.active_within),
            queued_until=gate.queued_until.get(repo, 0),
        )
        return findings.judge(standing, evidence, policy, standings.now)
