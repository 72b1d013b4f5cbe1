"""A scorecard. Its fields are public: this is the JSON of the API and of `crcr evaluate`."""

from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

from crcr.core.level import Level
from crcr.evaluator.metrics import Metric
from crcr.evaluator.samples import LeftOut
from crcr.results.triage import Category


class Verdict(StrEnum):
    PROMOTE = "promote"
    HOLD = "hold"
    DEMOTE = "demote"
    INSUFFICIENT_DATA = "insufficient_data"


class Ground(StrEnum):
    """Why a repo is to be demoted."""

    METRICS = "metrics"
    SILENCE = "silence"
    INVALID_CALLBACKS = "invalid_callbacks"


class CriterionState(StrEnum):
    MET = "met"
    UNMET = "unmet"
    ONE_OFF = "one_off"  # breached, but not without its worst day
    NO_DATA = "no_data"


class Obstacle(Struct, frozen=True):
    """A job that stands in the way: how often it went wrong out of `of`, or how long it took in one run."""

    workflow: str
    job: str
    count: int | None = None
    of: int | None = None
    seconds: float | None = None
    run_id: str | None = None


class Criterion(Struct, frozen=True):
    name: Metric
    since: datetime
    until: datetime
    value: float | None
    target: float
    samples: int
    state: CriterionState
    obstacles: tuple[Obstacle, ...] = ()


class Metrics(Struct, frozen=True):
    """Over 14 days."""

    jobs: int
    pass_rate: float | None
    timeout_rate: float | None
    avg_queue_s: float | None
    max_execution_s: float | None
    p50_end_to_end_s: float | None
    raw_pass_rate: float | None  # with nothing left out, as PyTorch's HUD has it


class Blocking(Struct, frozen=True):
    """For the people who decide on L4, over 14 days. Below L4 it says what the repo would have blocked."""

    tests_run: int
    prs: int
    prs_blocked: int
    prs_still_red: int  # or closed while they were
    blocked_s: float  # in all, of the times that ended in green
    p50_red_to_green_s: float | None
    max_red_to_green_s: float | None


class Scorecard(Struct, frozen=True):
    repo: str
    level: Level
    verdict: Verdict
    target_level: Level | None
    reason: str
    at: datetime
    metrics: Metrics
    criteria: tuple[Criterion, ...]
    left_out: dict[LeftOut, int]
    last_result_at: datetime | None
    ground: Ground | None = None  # at L4 and for a probe, too, where it moves nothing
    qualifies_on: date | None = None
    failures_to_breach: int | None = None
    blocking: Blocking | None = None
    recovered_from: tuple[Ground, ...] = ()  # under notice: the grounds that it has shown to be gone
    has_fresh_start: bool = False  # the jobs since its notice are enough, and good, on their own
    triage: dict[Category, int] = {}  # what the backend says of the counted jobs that did not pass
    timeouts_unseen: int = 0  # over 14 days: failed or cancelled jobs of which it is not known whether they timed out
    is_probe: bool = False
