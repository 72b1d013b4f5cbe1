"""The steps from a verdict to a move: notice, deadline, recovery, proposal."""

from enum import StrEnum

from msgspec import Struct, field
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


class Proposal(Struct, frozen=True, omit_defaults=True):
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

    def noticed(self, policy: Policy, now: float) -> "Proposal":
        if self.ground is Ground.INVALID_CALLBACKS:
            return replace(self, deadline=now + policy.notices.for_invalid_callbacks)
        return replace(self, deadline=working_days_later(now, policy.notices))


class ProposalProgress(Struct, frozen=True, omit_defaults=True):
    """A repo's one proposal, and what its earlier ones leave behind."""

    proposal: Proposal | None = field(default=None, name="case")
    forgiven_before: float = 0
    rests_until: dict[str, float] = {}  # by move
    ended_at: float = 0  # its latest proposal

    @property
    def notice_at(self) -> float | None:
        return self.proposal.opened_at if self.proposal and self.proposal.ground else None

    def as_of(self, card: Scorecard | None, now: float, proposed_at: float) -> "ProposalProgress":
        """Takes back what was decided on a clock that has since gone back. A ground that stands gets a new notice."""
        progress, proposal = self, self.proposal
        if is_ahead(self.ended_at, now):
            step = self.ended_at - now
            rests = {move: until - step * (until > self.ended_at) for move, until in self.rests_until.items()}
            progress = replace(self, rests_until=rests, ended_at=now)
        if proposal is None or proposal.ground is None or proposal.ending:
            return progress
        # A notice that is right, and only gives some hours more, is not worth a second.
        may_stand = card is not None and card.ground is proposal.ground and proposal.opened_at < now + DAY
        if (is_ahead(proposal.opened_at, now) and not may_stand) or (
            is_ahead(proposed_at, now) and not proposal.is_ripe(now)
        ):
            return replace(progress, proposal=replace(proposal, ending=Ending.RECOVERED, was_premature=True))
        return progress

    def after(self, card: Scorecard | None, policy: Policy, now: float) -> "ProposalProgress":
        """`card` is None for a repo that has left the allowlist. An ended proposal stays until it is `filed`."""
        proposal = self.proposal
        if proposal is None:
            return self._opened(card, now) if card and policy.evaluator is not Mode.REPORT else self
        if proposal.ending:
            return self
        if card is None or card.level is not proposal.level:
            return self.ended(Ending.MOVED, policy, now)
        if policy.evaluator is Mode.REPORT or policy.of(proposal.repo).probe:
            return self.ended(Ending.STOPPED, policy, now)
        if proposal.ground is None:
            return self if card.verdict is Verdict.PROMOTE else self.ended(Ending.LAPSED, policy, now)
        if proposal.ground in card.recovered_from:
            is_forgiven = proposal.ground is Ground.METRICS and card.has_fresh_start
            progress = replace(self, forgiven_before=proposal.opened_at) if is_forgiven else self
            return progress.ended(Ending.RECOVERED, policy, now)
        return self

    def ended(self, ending: Ending, policy: Policy, now: float) -> "ProposalProgress":
        if self.proposal is None or self.proposal.ending:
            return self
        rest = {Ending.DECLINED: policy.notices.declined_for, Ending.LAPSED: REST_AFTER_LAPSE}.get(ending)
        return replace(
            self.resting(now + rest) if rest else self, proposal=replace(self.proposal, ending=ending), ended_at=now
        )

    def resting(self, until: float) -> "ProposalProgress":
        """The proposal's move is not raised again before then."""
        return replace(self, rests_until=self.rests_until | {self.proposal.move: until}) if self.proposal else self

    def filed(self) -> "ProposalProgress":
        return replace(self, proposal=None)

    def _opened(self, card: Scorecard, now: float) -> "ProposalProgress":
        if card.target_level is None:
            return self
        proposal = Proposal(card.repo, card.level, card.target_level, now, card.reason, card.ground)
        return self if now < self.rests_until.get(proposal.move, 0) else replace(self, proposal=proposal)
