"""What the evaluator stores."""

from msgspec import Struct, field

from crcr.evaluator.background import Background
from crcr.evaluator.proposals import ProposalProgress
from crcr.evaluator.scorecard import Scorecard
from crcr.evaluator.trend import Trend
from crcr.tasks.model import TaskRecord


class OnGitHub(Struct, frozen=True, omit_defaults=True):
    """What exists on GitHub for a proposal, as far as the relay has noted it."""

    issue: int | None = None
    pull: int | None = None
    commits: tuple[str, ...] = ()  # those of the relay's that the branch may be at
    based_on: str | None = None  # the revision of the allowlist that the last one changes
    body_digest: str | None = None
    worded_at: float = 0
    is_closing: bool = False  # from here on, it may be the relay that closed them
    told: tuple[str, ...] = ()  # what the operators have been sent


class Evaluation(TaskRecord, frozen=True, kw_only=True):
    """One for each repo. It is due when the repo is to be evaluated."""

    repo: str
    progress: ProposalProgress = field(default=ProposalProgress(), name="docket")
    on_github: OnGitHub = field(default=OnGitHub(), name="papers")
    last_result_at: float | None = None
    has_alerted: bool = False  # at L4, since it last met the rule for staying at L3
    problem: str | None = None  # a step that only a person can make possible


class Scored(Struct, frozen=True):
    """A repo's latest scorecard, with what is needed to explain it."""

    card: Scorecard
    background: Background
    trend: Trend = Trend()
