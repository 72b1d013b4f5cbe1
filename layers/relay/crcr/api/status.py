"""What the relay knows about its repos and pull requests, for the JSON API."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

from crcr.api import rows
from crcr.config.allowlist import Backend
from crcr.config.store import Mendings
from crcr.core.errors import UnseenPullRequest
from crcr.core.times import iso, iso_or_none
from crcr.diagnostics.health import Health
from crcr.dispatch.model import Link
from crcr.gate.model import Gate
from crcr.github.quota import UpstreamQuota
from crcr.github.store import Links
from crcr.history.store import History, Incidents
from crcr.levels.effective_level import Standings
from crcr.levels.overrides import Override
from crcr.levels.read_levels import ReadStandings
from crcr.pulls.store import PullRequests
from crcr.repos.store import Pins
from crcr.results.activity_store import Pulses
from crcr.results.store import Gates, Jobs
from crcr.storage.paging import as_many_as_fit, page

# The pull requests whose checks are counted for a downgrade's answer. The rest are taken to be like them.
SAMPLE = 40


@dataclass(frozen=True)
class Status:
    health: Health
    read_standings: ReadStandings
    links: Links
    pins: Pins
    pulses: Pulses
    jobs: Jobs
    gates: Gates
    pulls: PullRequests
    history: History
    incidents: Incidents
    mendings: Mendings
    quota: UpstreamQuota

    def repos(self) -> dict[str, Any]:
        files = self.health.files()
        standings, links = self.read_standings(), self.links.by_repo()
        now, pins, pulses = standings.now, self.pins.by_repo(), self.pulses.by_repo()

        def row(backend: Backend) -> dict[str, Any]:
            name, standing = backend.repo.lower(), standings.of_backend(backend)
            pulse = pulses.get(name) if standing.is_public else None
            nightly = {
                "nightly_at": iso_or_none(pulse.nightly_at if pulse else None),
                "stale": pulse is not None and pulse.is_stale(backend, standings.rules.policy, now),
            }
            return rows.standing_row(standing) | _reach(links.get(name)) | rows.pin_row(pins.get(name)) | nightly

        return {
            "repos": list(map(row, standings.rules.allowlist.backends)),
            "overrides": [rows.override_row(each) for each in standings.overrides if each.holds(now)],
            "incidents": [rows.incident_row(each, now) for each in self.incidents.all() if each.covers(now)],
            "gate": standings.rules.has_gate,
            "quota": self.quota.row(),
            **files,
        }

    def jobs_of(self, repo: str, cursor: str | None, size: int, *, for_maintainer: bool) -> dict[str, Any]:
        backend = self.read_standings().readable(repo, for_maintainer=for_maintainer)
        jobs, following = page(
            cursor, partial(self.jobs.newest_first, backend.repo, size=size), self.jobs.place_of, size
        )
        incidents = self.incidents.periods()
        shown = as_many_as_fit(rows.job_row(job, incidents, for_maintainer=for_maintainer) for job in jobs)
        return {"jobs": shown, "next": self.jobs.place_of(jobs[len(shown) - 1]) if jobs[len(shown) :] else following}

    def changes(self, repo: str | None, cursor: str | None) -> dict[str, Any]:
        if repo and not self.history.knows(repo):
            self.read_standings().rules.allowlist.require(repo)
        changes, following = page(cursor, partial(self.history.newest_first, repo), self.history.place_of)
        return {"changes": [rows.change_row(change) for change in changes], "next": following}

    def pull_request(self, number: int) -> dict[str, Any]:
        pull = self.pulls.numbered(number)
        if pull is None or pull.snapshot is None:
            raise UnseenPullRequest(number)
        gate = self.gates.get(self.gates.key(pull.snapshot.head_sha))
        return {
            "pr_number": number,
            "state": "open" if pull.snapshot.is_open else "closed",
            "head_sha": pull.snapshot.head_sha,
            "gate": rows.gate_row(gate) if gate else None,
            "waivers": [rows.waiver_row(waiver) for waiver in pull.head.waivers.values()],
        }

    def blocked(self) -> dict[str, Any]:
        return {"gates": [rows.gate_row(gate) for gate in self.gates.blocking()]}

    def effect_of(self, override: Override) -> dict[str, Any]:
        """What it would change, were it to replace the present one."""
        before = self.read_standings()
        others = [each for each in before.overrides if not override.takes_place_of(each)]
        after = Standings(before.rules, [*others, override], before.now)
        lowered = [
            backend
            for backend in before.rules.allowlist.backends
            if override.covers(backend.repo) and override.target.is_below(backend.level)
        ]
        names = {backend.repo for backend in lowered}
        held = [gate for gate in self.gates.blocking() if names.intersection(gate.blocked_by)]
        freed = [gate for gate in held if names.issuperset(gate.blocked_by)]
        waiting, until = self._waiting(held, names, before.now)
        return {
            "repos": [
                {"repo": each.repo, "from": before.of_backend(each).effective, "to": after.of_backend(each).effective}
                for each in lowered
            ],
            "blocked_prs": sum(len(gate.open_prs) for gate in held),
            "freed_prs": sum(len(gate.open_prs) for gate in freed),
            "waiting_prs": waiting,
            "waiting_until": iso_or_none(until),
        }

    def _waiting(self, held: list[Gate], repos: set[str], now: float) -> tuple[int, float | None]:
        """How many of their pull requests this hour's quota cannot free, and when that of the last comes."""
        budget = self.quota.budget().with_reserve_opened(now)
        gates = {number: gate for gate in held for number in gate.open_prs}
        if not gates or budget.quota is None:
            return 0, None
        numbers = (number for _, number in self.pulls.open_by_activity(None) if number in gates)
        writes = [self._writes_to_free(gates[number], repos) for number in islice(numbers, min(SAMPLE, len(gates)))]
        usual = fmean(writes or [1])
        # Rounded so that they add up to the mean.
        rest = [math.ceil(usual * (at + 1)) - math.ceil(usual * at) for at in range(len(gates) - len(writes))]
        return budget.waiting(writes + rest, now)

    def _writes_to_free(self, gate: Gate, repos: set[str]) -> int:
        checks = (job.check for job in self.jobs.of_commit(gate.head_sha) if job.check and job.repo in repos)
        return 1 + sum(not (check.conclusion and check.conclusion.passes) for check in checks)

    def mending(self) -> dict[str, Any]:
        """How far the latest change of level has got through the open pull requests."""
        # In this order, since an override asks for the mending before it is recorded.
        standings = self.read_standings()
        is_announced = not any(override.unrecorded for override in standings.overrides)
        mending = self.mendings.get(self.mendings.KEY) if is_announced else None
        is_waiting = mending is not None and mending.is_waiting(standings.now)
        return {
            "done": is_announced and (mending is None or mending.finished_at is not None),
            "asked_at": iso(mending.asked_at) if mending else None,
            "updated_prs": mending.mended if mending else 0,
            "gates_written_first": mending.gates_first if mending else 0,
            "failing_prs": max(mending.failing, mending.failed) if mending else 0,
            "waiting_for_quota": is_waiting or bool(mending and mending.held_up_since),
            "waiting_prs": mending.waited if mending and is_waiting else 0,
            "waiting_until": iso_or_none(mending.waiting_until if mending and is_waiting else None),
            "error": mending.work.last_error if mending else None,
        }


def _reach(link: Link | None) -> dict[str, Any]:
    unreachable = {"since": iso_or_none(link.unreachable_since), "cause": link.cause} if link and link.cause else None
    return {"unreachable": unreachable}
