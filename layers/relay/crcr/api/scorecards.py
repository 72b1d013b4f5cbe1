"""The evaluator's stored scorecards, and the jobs behind them, for the JSON API."""

from dataclasses import dataclass
from typing import Any

from msgspec import to_builtins

from crcr.api.rows import case_row
from crcr.core.errors import Malformed, NotFound
from crcr.core.times import WEEK
from crcr.evaluator.evidence import Evidence
from crcr.evaluator.job_log import Ledger
from crcr.evaluator.model import Evaluation, Scored
from crcr.evaluator.store import Evaluations, Scorecards
from crcr.levels.read_levels import ReadStandings
from crcr.storage.paging import as_many_as_fit

# Each page costs a read of the ledger, so they are large.
EVIDENCE_PAGE = 4_000


@dataclass(frozen=True)
class Scores:
    scorecards: Scorecards
    evaluations: Evaluations
    ledger: Ledger
    read_standings: ReadStandings

    def all(self, *, for_maintainer: bool) -> dict[str, Any]:
        standings, scored, evaluations = self.read_standings(), self.scorecards.by_repo(), self.evaluations.by_repo()
        backends = standings.rules.allowlist.backends
        visible = {
            each.repo.lower(): each.repo for each in backends if for_maintainer or standings.of_backend(each).is_public
        }
        states = {name: evaluations[name].work for name in visible if name in evaluations}
        return {
            "mode": standings.rules.policy.evaluator,
            "repos": [_row(scored[name], evaluations.get(name)) for name in visible if name in scored],
            "unscored": [repo for name, repo in visible.items() if name not in scored],
            "hidden": len(backends) - len(visible),
            "errors": {visible[name]: work.last_error for name, work in states.items() if work.last_error},
            "in_progress": sum(
                work.is_due(standings.now) or work.claimed_until is not None for work in states.values()
            ),
        }

    def of(self, repo: str, *, for_maintainer: bool) -> dict[str, Any]:
        return _row(self._scored(repo, for_maintainer), self.evaluations.get(self.evaluations.key(repo)))

    def evidence(self, repo: str, cursor: str | None, *, for_maintainer: bool) -> dict[str, Any]:
        scored, policy = self._scored(repo, for_maintainer), self.read_standings().rules.policy
        now = scored.card.at.timestamp()
        stamp, _, offset = (cursor or f"{now:.0f}-0").partition("-")
        if stamp != f"{now:.0f}" or not (offset.isascii() and offset.isdecimal() and len(offset) < 10):
            raise Malformed("cursor must be the `next` of an answer for the latest scorecard: start again")
        jobs = self.ledger.read(repo, now - (policy.criteria.weeks + 1) * WEEK)
        evidence, start = Evidence(jobs, scored.background, policy, now), int(offset)
        rows = as_many_as_fit(evidence.rows(start, start + EVIDENCE_PAGE))
        end = start + len(rows)
        return {"jobs": rows, "next": f"{stamp}-{end}" if end < len(evidence) else None}

    def _scored(self, repo: str, for_maintainer: bool) -> Scored:
        backend = self.read_standings().readable(repo, for_maintainer=for_maintainer)
        if (scored := self.scorecards.get(self.scorecards.key(repo))) is None:
            raise NotFound(f"{backend.repo} has not been evaluated yet; the evaluator runs every hour")
        return scored


def _row(scored: Scored, evaluation: Evaluation | None) -> dict[str, Any]:
    row: dict[str, Any] = to_builtins(scored.card)
    return row | {"case": evaluation and case_row(evaluation), "problem": evaluation and evaluation.problem}
