"""What a pull request's page shows, without what a visitor may not see."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from crcr.core.errors import UnseenPullRequest
from crcr.core.repo_names import repo_key
from crcr.dashboard.grid import Row, row_of, with_advice
from crcr.dashboard.read_grid import ReadGrid
from crcr.gate.read_gate import ReadGate
from crcr.gate.rules import conclusion_of
from crcr.levels.effective_level import EffectiveLevel, Levels
from crcr.levels.incidents import incident_during
from crcr.levels.read_levels import ReadLevels
from crcr.levels.store import Incidents
from crcr.pulls.store import PullRequests
from crcr.results.model import Job
from crcr.results.store import Jobs

MOST_ADVISED = 30


@dataclass(frozen=True)
class PullPage:
    read_levels: ReadLevels
    read_grid: ReadGrid
    read_gate: ReadGate
    jobs: Jobs
    pulls: PullRequests
    incidents: Incidents

    def __call__(self, number: int, *, for_maintainer: bool) -> dict[str, Any]:
        levels, pull = self.read_levels(), self.pulls.numbered(number)
        if pull is None or pull.snapshot is None:
            raise UnseenPullRequest(number)
        sha = pull.snapshot.head_sha
        backend_states = self.read_gate.states_on(pull, levels)
        listed = map(levels.of_backend, levels.rules.allowlist.backends)
        visible = sorted(
            (each for each in listed if for_maintainer or each.is_public), key=lambda each: each.backend.repo
        )
        visible.sort(key=lambda effective: effective.backend.level, reverse=True)
        jobs = {head: self.jobs.of_commit(head) for head in (sha, *pull.earlier_heads)}
        heads = {head: self._rows_by_repo(each, visible, levels) for head, each in jobs.items()}
        shown = [cell.job for row in heads[sha].values() for cell in row.cells.values()]
        advised = with_advice(shown, jobs[sha])[:MOST_ADVISED]
        filters = {each.backend.repo: levels.rules.policy.of(each.backend.repo).filters for each in visible}
        incidents = self.incidents.all()
        # A gate can fail without a job.
        moments = [each.since for each in backend_states if each.state.fails and each.since]
        named = {job.failed_during(incidents) for job in shown} | {incident_during(incidents, at, at) for at in moments}
        return {
            "incidents": sorted(filter(None, named), key=lambda incident: (incident.since, incident.id)),
            "advised": [job if for_maintainer else job.for_visitors for job in advised],
            "exclusions": {
                repo: self.read_gate.read_exclusion(each, number, pull.snapshot) for repo, each in filters.items()
            },
            "levels": levels,
            "pull": pull,
            "backend_states": backend_states,
            "gate": conclusion_of([backend_state.state for backend_state in backend_states]) or "pending",
            "backends": visible,
            "heads": heads,
        }

    def _rows_by_repo(self, of_head: list[Job], visible: list[EffectiveLevel], levels: Levels) -> dict[str, Row]:
        """As for the gate, a workflow's earlier runs do not count."""
        jobs: defaultdict[str, list[Job]] = defaultdict(list)
        for job in of_head:
            jobs[repo_key(job.repo)].append(job)
        rows = {}
        for name in (effective.backend.repo for effective in visible):
            if runs := {
                job.run_id for job in self.read_gate.select_runs(jobs[repo_key(name)], levels.rules.policy).jobs
            }:
                rows[name] = row_of(
                    self.read_grid.cells((job for job in jobs[repo_key(name)] if job.run_id in runs), levels)
                )
        return rows
