"""The steps from a verdict to a move: notice, deadline, recovery, proposal."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from crcr.config.policy import Mode, Policy
from crcr.core.clock import is_ahead
from crcr.core.level import Level
from crcr.core.repo_names import repo_key
from crcr.core.text import digest
from crcr.core.times import DAY
from crcr.evaluator.deadlines import working_days_later
from crcr.evaluator.scorecard import Ground, Scorecard, Verdict

# A repo on the edge of a target would otherwise open and close a pull request every hour.
REST_AFTER_LAPSE = DAY


class Ending(StrEnum):
    RECOVERED = "recovered"
    MOVED = "moved"  # the allowlist has another level for it
    LAPSED = "lapsed"  # it no longer qualifies
    DECLINED = "declined"  # by a person
    STOPPED = "stopped"  # by the policy


class Case(Struct, frozen=True, omit_defaults=True):
    """One move of one repo, from the verdict until it is made or dropped."""

    repo: str
    level: Level
    target: Level
    opened_at: float
    reason: str
    ground: Ground | None = None  # None for a promotion
    deadline: float | None = None  # from when its notice is out
    grace: float = 0  # seconds since then in which it could not recover
    ending: Ending | None = None
    was_premature: bool = False  # it ended because the clock had been ahead

    @property
    def id(self) -> str:
        return digest(repo_key(self.repo), self.target, str(self.opened_at))[:8]

    @property
    def move(self) -> str:
        return f"{self.level}>{self.target}"

    @property
    def due_at(self) -> float | None:
        return None if self.deadline is None else self.deadline + self.grace

    def is_ripe(self, now: float) -> bool:
        """Whether the move is to be proposed."""
        return self.ending is None and (self.ground is None or (self.due_at is not None and now >= self.due_at))

    def noticed(self, policy: Policy, now: float) -> "Case":
        if self.ground is Ground.INVALID_CALLBACKS:
            return replace(self, deadline=now + policy.notices.for_invalid_callbacks)
        return replace(self, deadline=working_days_later(now, policy.notices))


class Docket(Struct, frozen=True, omit_defaults=True):
    """A repo's one case, and what its earlier ones leave behind."""

    case: Case | None = None
    forgiven_before: float = 0
    rests_until: dict[str, float] = {}  # by move
    ended_at: float = 0  # its latest case

    @property
    def notice_at(self) -> float | None:
        return self.case.opened_at if self.case and self.case.ground else None

    def as_of(self, card: Scorecard | None, now: float, proposed_at: float) -> "Docket":
        """Takes back what was decided on a clock that has since gone back. A ground that stands gets a new notice."""
        docket, case = self, self.case
        if is_ahead(self.ended_at, now):
            step = self.ended_at - now
            rests = {move: until - step * (until > self.ended_at) for move, until in self.rests_until.items()}
            docket = replace(self, rests_until=rests, ended_at=now)
        if case is None or case.ground is None or case.ending:
            return docket
        # A notice that is right, and only gives some hours more, is not worth a second.
        may_stand = card is not None and card.ground is case.ground and case.opened_at < now + DAY
        if (is_ahead(case.opened_at, now) and not may_stand) or (is_ahead(proposed_at, now) and not case.is_ripe(now)):
            return replace(docket, case=replace(case, ending=Ending.RECOVERED, was_premature=True))
        return docket

    def after(self, card: Scorecard | None, policy: Policy, now: float) -> "Docket":
        """`card` is None for a repo that has left the allowlist. A case that has ended stays until it is `filed`."""
        case = self.case
        if case is None:
            return self._opened(card, now) if card and policy.evaluator is not Mode.REPORT else self
        if case.ending:
            return self
        if card is None or card.level is not case.level:
            return self.ended(Ending.MOVED, policy, now)
        if policy.evaluator is Mode.REPORT or policy.of(case.repo).probe:
            return self.ended(Ending.STOPPED, policy, now)
        if case.ground is None:
            return self if card.verdict is Verdict.PROMOTE else self.ended(Ending.LAPSED, policy, now)
        if case.ground in card.recovered_from:
            is_forgiven = case.ground is Ground.METRICS and card.has_fresh_start
            docket = replace(self, forgiven_before=case.opened_at) if is_forgiven else self
            return docket.ended(Ending.RECOVERED, policy, now)
        return self

    def ended(self, ending: Ending, policy: Policy, now: float) -> "Docket":
        if self.case is None or self.case.ending:
            return self
        rest = {Ending.DECLINED: policy.notices.declined_for, Ending.LAPSED: REST_AFTER_LAPSE}.get(ending)
        return replace(self.resting(now + rest) if rest else self, case=replace(self.case, ending=ending), ended_at=now)

    def resting(self, until: float) -> "Docket":
        """The case's move is not raised again before then."""
        return replace(self, rests_until=self.rests_until | {self.case.move: until}) if self.case else self

    def filed(self) -> "Docket":
        return replace(self, case=None)

    def _opened(self, card: Scorecard, now: float) -> "Docket":
        if card.target_level is None:
            return self
        case = Case(card.repo, card.level, card.target_level, now, card.reason, card.ground)
        return self if now < self.rests_until.get(case.move, 0) else replace(self, case=case)
