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
from crcr.evaluator.proposals import Case
from crcr.evaluator.store import Evaluations, Scorecards
from crcr.github.model import Link
from crcr.github.pins import Pin
from crcr.github.store import Links, Pins
from crcr.history.store import History
from crcr.levels.effective_level import Standing, Standings
from crcr.levels.read_levels import ReadStandings
from crcr.levels.store import Incidents
from crcr.results.last_activity import Pulse
from crcr.results.self_runs import by_commit
from crcr.results.store import Jobs, Pulses, SelfRuns
from crcr.storage.records import OnePerRepo

HISTORY_SHOWN = 20
EVALUATOR_SILENCE = 3 * HOUR


class Entry(Struct, frozen=True):
    """One repo. The last three are None for a reader who may not see its results."""

    standing: Standing
    link: Link | None
    pin: Pin | None
    is_visible: bool
    is_silent_probe: bool
    is_stale: bool
    pulse: Pulse | None
    scored: Scored | None
    evaluation: Evaluation | None

    @property
    def repo(self) -> str:
        return self.standing.backend.repo

    @property
    def case(self) -> Case | None:
        return self.evaluation.docket.case if self.evaluation else None

    @property
    def needs_attention(self) -> bool:
        is_failing = self.scored is not None and self.scored.card.ground is not None
        is_unreachable = self.link is not None and self.link.cause is not None
        has_notice = self.case is not None and self.case.ground is not None
        is_misnamed = self.pin is not None and bool(self.pin.renamed_to or self.pin.claimant)
        is_quiet = self.is_silent_probe or self.is_stale
        return is_failing or is_unreachable or has_notice or is_misnamed or is_quiet or bool(self.standing.overrides)


@dataclass(frozen=True)
class Dashboard:
    health: Health
    read_standings: ReadStandings
    read_grid: ReadGrid
    self_runs: SelfRuns
    links: Links
    pins: Pins
    pulses: Pulses
    scorecards: Scorecards
    evaluations: Evaluations
    history: History
    incidents: Incidents
    jobs: Jobs

    def overview(self, search: str, *, for_maintainer: bool) -> dict[str, Any]:
        standings = self.read_standings()
        known = [store.by_repo() for store in self._per_repo]
        entries = [
            _entry(standings, backend, for_maintainer, *(each.get(backend.key) for each in known))
            for backend in sorted(standings.rules.allowlist.backends, key=lambda backend: backend.key)
        ]
        levels = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: not entry.needs_attention):
            backend = entry.standing.backend
            if search.lower() in " ".join([backend.repo, backend.device or "", *backend.oncalls]).lower():
                levels[backend.level].append(entry)
        return {
            "standings": standings,
            "entries": entries,
            "levels": sorted(levels.items(), reverse=True),
            "alarms": self._alarms(standings),
            "incidents": [incident for incident in self.incidents.all() if incident.covers(standings.now)],
        }

    def entry(self, standings: Standings, repo: str, *, for_maintainer: bool) -> Entry:
        backend = standings.rules.require(repo)
        return _entry(standings, backend, for_maintainer, *(store.of(backend.repo) for store in self._per_repo))

    @property
    def _per_repo(self) -> tuple[OnePerRepo[Any], ...]:
        return self.links, self.pins, self.pulses, self.scorecards, self.evaluations

    def repo(self, repo: str, filters: GridFilters, cursor: str | None, *, for_maintainer: bool) -> dict[str, Any]:
        standings = self.read_standings()
        name = standings.readable(repo, for_maintainer=for_maintainer).repo
        return {
            "standings": standings,
            "entry": self.entry(standings, name, for_maintainer=for_maintainer),
            "targets": Targets(standings.rules.policy, name),
            "grid": self.read_grid(name, filters, cursor, standings),
            "self_runs": by_commit(self.self_runs.latest(name)),
            "changes": list(islice(self.history.newest_first(name), HISTORY_SHOWN)),
        }

    def job(self, repo: str, commit: str, name_id: str, *, for_maintainer: bool) -> dict[str, Any]:
        standings = self.read_standings()
        name = standings.readable(repo, for_maintainer=for_maintainer).repo
        jobs = self.jobs.on_commit(commit[:200], name, name_id[:40]) if commit and name_id else []
        if not jobs:
            raise NotFound("there is no such job; results are kept for 100 days")
        shown = (job if for_maintainer else job.for_visitors for job in sorted(jobs, key=lambda job: job.recency))
        return {"standings": standings, "attempts": self.read_grid.cells(shown, standings)[::-1]}

    def _alarms(self, standings: Standings) -> list[str]:
        alarms = [load_failure(name, state) for name, state in self.health.files().items() if state["error"]]
        try:
            self.health.check_working()
        except Unavailable as error:
            alarms.append(f"The relay is not working properly: {error}.")
        evaluated_at = self.health.evaluated_at()
        if evaluated_at is not None and (silent := standings.now - evaluated_at) > EVALUATOR_SILENCE:
            alarms.append(f"The evaluator has not run for {duration(silent)}, so the figures are old.")
        return alarms


def _entry(standings: Standings, backend: Backend, for_maintainer: bool, *known: Any) -> Entry:
    standing, policy = standings.of_backend(backend), standings.rules.policy
    link, pin, pulse, *scores = known
    is_silent_probe = policy.of(backend.repo).probe and (pulse is None or pulse.result_at is None)
    if not (for_maintainer or standing.is_public):
        return Entry(standing, link, pin, False, is_silent_probe, False, None, None, None)
    is_stale = pulse is not None and pulse.is_stale(backend, policy, standings.now)
    return Entry(standing, link, pin, True, is_silent_probe, is_stale, pulse, *scores)
