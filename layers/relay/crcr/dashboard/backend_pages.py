"""What the backends' pages show. Whatever a visitor may not see is left out here, before any template has it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec import Struct

from crcr.config.allowlist import Backend
from crcr.config.wording import load_failure
from crcr.core.errors import NotFound, Unavailable
from crcr.core.times import HOUR, duration
from crcr.dashboard.grid import GridFilters
from crcr.dashboard.read_grid import ReadGrid
from crcr.diagnostics.health import Health
from crcr.evaluator.metrics import Targets
from crcr.evaluator.model import Evaluation, Scored
from crcr.evaluator.proposals import Proposal
from crcr.evaluator.store import Evaluations, Scorecards
from crcr.github.model import Link
from crcr.github.pins import Pin
from crcr.github.store import Links, Pins
from crcr.history.store import History
from crcr.levels.effective_level import EffectiveLevel, Levels
from crcr.levels.read_levels import ReadLevels
from crcr.levels.store import Incidents
from crcr.results.last_activity import LastActivity
from crcr.results.self_runs import by_commit
from crcr.results.store import Jobs, LastActivities, SelfRuns
from crcr.storage.records import OnePerRepo

HISTORY_SHOWN = 20
EVALUATOR_SILENCE = 3 * HOUR


class Entry(Struct, frozen=True):
    """One repo. The last three are None for a reader who may not see its results."""

    effective: EffectiveLevel
    link: Link | None
    pin: Pin | None
    is_visible: bool
    is_silent_probe: bool
    is_stale: bool
    activity: LastActivity | None
    scored: Scored | None
    evaluation: Evaluation | None

    @property
    def repo(self) -> str:
        return self.effective.backend.repo

    @property
    def proposal(self) -> Proposal | None:
        return self.evaluation.progress.proposal if self.evaluation else None

    @property
    def needs_attention(self) -> bool:
        is_failing = self.scored is not None and self.scored.card.ground is not None
        is_unreachable = self.link is not None and self.link.cause is not None
        has_notice = self.proposal is not None and self.proposal.ground is not None
        is_misnamed = self.pin is not None and bool(self.pin.renamed_to or self.pin.claimant)
        is_quiet = self.is_silent_probe or self.is_stale
        return is_failing or is_unreachable or has_notice or is_misnamed or is_quiet or bool(self.effective.overrides)


@dataclass(frozen=True)
class Dashboard:
    health: Health
    read_levels: ReadLevels
    read_grid: ReadGrid
    self_runs: SelfRuns
    links: Links
    pins: Pins
    activities: LastActivities
    scorecards: Scorecards
    evaluations: Evaluations
    history: History
    incidents: Incidents
    jobs: Jobs

    def overview(self, search: str, *, for_maintainer: bool) -> dict[str, Any]:
        levels = self.read_levels()
        known = [store.by_repo() for store in self._per_repo]
        entries = [
            _entry(levels, backend, for_maintainer, *(each.get(backend.key) for each in known))
            for backend in sorted(levels.rules.allowlist.backends, key=lambda backend: backend.key)
        ]
        by_level = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: not entry.needs_attention):
            backend = entry.effective.backend
            if search.lower() in " ".join([backend.repo, backend.device or "", *backend.oncalls]).lower():
                by_level[backend.level].append(entry)
        return {
            "levels": levels,
            "entries": entries,
            "by_level": sorted(by_level.items(), reverse=True),
            "alarms": self._alarms(levels),
            "incidents": [incident for incident in self.incidents.all() if incident.covers(levels.now)],
        }

    def entry(self, levels: Levels, repo: str, *, for_maintainer: bool) -> Entry:
        backend = levels.rules.require(repo)
        return _entry(levels, backend, for_maintainer, *(store.of(backend.repo) for store in self._per_repo))

    @property
    def _per_repo(self) -> tuple[OnePerRepo[Any], ...]:
        return self.links, self.pins, self.activities, self.scorecards, self.evaluations

    def repo(self, repo: str, filters: GridFilters, cursor: str | None, *, for_maintainer: bool) -> dict[str, Any]:
        levels = self.read_levels()
        name = levels.readable(repo, for_maintainer=for_maintainer).repo
        return {
            "levels": levels,
            "entry": self.entry(levels, name, for_maintainer=for_maintainer),
            "targets": Targets(levels.rules.policy, name),
            "grid": self.read_grid(name, filters, cursor, levels),
            "self_runs": by_commit(self.self_runs.latest(name)),
            "changes": list(islice(self.history.newest_first(name), HISTORY_SHOWN)),
        }

    def job(self, repo: str, commit: str, name_id: str, *, for_maintainer: bool) -> dict[str, Any]:
        levels = self.read_levels()
        name = levels.readable(repo, for_maintainer=for_maintainer).repo
        jobs = self.jobs.on_commit(commit[:200], name, name_id[:40]) if commit and name_id else []
        if not jobs:
            raise NotFound("there is no such job; results are kept for 100 days")
        shown = (job if for_maintainer else job.for_visitors for job in sorted(jobs, key=lambda job: job.recency))
        return {"levels": levels, "attempts": self.read_grid.cells(shown, levels)[::-1]}

    def _alarms(self, levels: Levels) -> list[str]:
        alarms = [load_failure(name, state) for name, state in self.health.files().items() if state["error"]]
        try:
            self.health.check_working()
        except Unavailable as error:
            alarms.append(f"The relay is not working properly: {error}.")
        evaluated_at = self.health.evaluated_at()
        if evaluated_at is not None and (silent := levels.now - evaluated_at) > EVALUATOR_SILENCE:
            alarms.append(f"The evaluator has not run for {duration(silent)}, so the figures are old.")
        return alarms


def _entry(levels: Levels, backend: Backend, for_maintainer: bool, *known: Any) -> Entry:
    effective, policy = levels.of_backend(backend), levels.rules.policy
    link, pin, activity, *scores = known
    is_silent_probe = policy.of(backend.repo).probe and (activity is None or activity.result_at is None)
    if not (for_maintainer or effective.is_public):
        return Entry(effective, link, pin, False, is_silent_probe, False, None, None, None)
    is_stale = activity is not None and activity.is_stale(backend, policy, levels.now)
    return Entry(effective, link, pin, True, is_silent_probe, is_stale, activity, *scores)
