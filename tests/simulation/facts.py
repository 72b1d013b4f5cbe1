"""What happened around the relay, as those outside it know it. The oracle judges by these."""

import math
from dataclasses import dataclass, field

from tests.simulation.agenda import MINUTE
from tests.simulation.repos import SKIP_LABEL, SOURCE_FILE, Job, Listed, Workflow

TIMEOUT = 30 * MINUTE
PASSING = ("success", "neutral", "skipped")
RANKS = ["paused", "L1", "L2", "L3", "L4"]


@dataclass(eq=False)
class Exchange:
    """With the relay. From the first try until an acknowledgement, it may or may not have been stored."""

    first_sent_at: float = math.inf
    acknowledged_at: float = math.inf
    # A webhook or an edit is acted on some time later. This is when that is certain, from what the relay did next.
    acted_on_at: float = math.inf

    @property
    def is_acknowledged(self):
        return self.acknowledged_at < math.inf


@dataclass(frozen=True)
class PullState:
    number: int
    head: str
    is_open: bool
    base: str
    is_draft: bool
    labels: tuple
    files: tuple

    def is_open_at(self, head):
        return self.is_open and self.head == head

    def is_excluded_by(self, rules):
        return {
            None: False,
            "drafts": self.is_draft,
            "base_branches": self.base != "main",
            "skip_labels": SKIP_LABEL in self.labels,
            "paths": SOURCE_FILE not in self.files,
        }[rules.filter]


@dataclass(kw_only=True, eq=False)
class Event(Exchange):
    id: str
    payload: dict
    happened_at: float
    pull: PullState | None = None  # as the event left it

    @property
    def is_relayed(self):
        return "ref" in self.payload or self.payload["action"] in ("opened", "reopened", "synchronize", "closed")

    @property
    def is_a_retarget(self):
        return "base" in self.payload.get("changes", ())


@dataclass(kw_only=True, eq=False)
class Policy(Exchange):
    rules: dict  # by repo


@dataclass(kw_only=True, eq=False)
class Waiver(Exchange):
    number: int
    head: str
    repo: str
    withdrawal: Exchange = field(default_factory=Exchange)


@dataclass(eq=False)
class Dispatch:
    """As a repo received it."""

    repo: str
    payload: dict
    at: float
    first_tried_at: float
    sender: object  # the invocation, or None for the relay that this one takes over from

    @property
    def delivery_id(self):
        return self.payload["delivery_id"]

    @property
    def pr_number(self):
        return self.payload.get("pr_number")

    @property
    def is_of_a_push(self):
        return self.payload["event_type"] == "push"

    @property
    def tested_head(self):
        """None unless it asks for a run on a pull request."""
        is_tested = self.pr_number and self.payload["payload"].get("action") != "closed"
        return self.payload["head_sha"] if is_tested else None


@dataclass(eq=False)
class Attempt:
    """What truly happened in it. A conclusion of None means still running."""

    results: dict = field(default_factory=dict)  # of the jobs that have begun
    conclusion: str | None = None
    ended_at: float = math.inf


@dataclass(kw_only=True, eq=False)
class Report(Exchange):
    attempt: Attempt
    number: int  # of the attempt, as it is sent. Buildkite counts each job's own
    job: Job
    conclusion: str | None  # None for a start
    is_final: bool = False
    overdue_at: float = math.inf  # when its job may be timed out, if nothing else is heard


@dataclass(eq=False)
class Run:
    id: str
    repo: Listed
    workflow: Workflow
    dispatch: Dispatch
    build_number: int | None = None
    attempts: list = field(default_factory=list)
    reports: list = field(default_factory=list)


@dataclass(eq=False)
class Downgrade:
    """The time in which a maintainer or the allowlist may have held a repo below its level, and surely did."""

    repo: str | None  # None for all
    level: str
    since: float
    until: float = math.inf
    surely_since: float = math.inf
    surely_until: float = math.inf
    is_in_the_allowlist: bool = False


@dataclass(eq=False)
class Intrusion:
    what: str
    reply: object
    invocation: object


@dataclass(eq=False)
class Facts:
    repos: dict  # by their first names
    invocations: list
    shows_failed_jobs_only: bool
    has_hud: bool
    pulls: list = field(default_factory=list)  # the sandbox's own
    events: list = field(default_factory=list)  # in the order in which they happened
    policies: list = field(default_factory=list)
    waivers: list = field(default_factory=list)
    dispatches: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    downgrades: list = field(default_factory=list)
    uninstalled: set = field(default_factory=set)
    old_relays_checks: dict = field(default_factory=dict)  # the run and the job, by the check's id
    deleted_checks: dict = field(default_factory=dict)  # their names, by head
    faults_until: float = -math.inf
    clock_is_wrong_since: float = math.inf
    clock_is_wrong_until: float = -math.inf
    clock_offset: float = 0
    intrusions: list = field(default_factory=list)
    wrongly_refused: list = field(default_factory=list)

    def settle(self, time):
        """For when the relay has had long enough to act on all that it had acknowledged by then."""
        for exchange in [*self.events, *self.policies, *(report for run in self.runs for report in run.reports)]:
            if exchange.acknowledged_at <= time:
                exchange.acted_on_at = min(exchange.acted_on_at, time)

    def note_wrong_clock(self, offset, since, until):
        """A clock that is behind holds a downgrade for longer, or again."""
        self.clock_offset, self.clock_is_wrong_until = offset, until
        self.clock_is_wrong_since = min(self.clock_is_wrong_since, since)
        for downgrade in self.downgrades:
            if since + min(offset, 0) - MINUTE < downgrade.until < until:
                downgrade.until = until

    def may_have_had_wrong_clock(self, since, until):
        """It is set right a moment late, since a sweep comes before the step."""
        return self.clock_is_wrong_since <= until and since <= self.clock_is_wrong_until + 5

    def was_listed_below_l3(self, repo, since, until):
        edits = (each for each in self.downgrades if each.is_in_the_allowlist and each.repo == repo)
        return any(each.since <= until and since < each.until for each in edits)

    def lowest_level(self, repo, since, until):
        held = [each for each in self.downgrades if each.since <= until and since < each.until]
        levels = [each.level for each in held if each.repo in (repo, None)]
        return min([self.repos[repo].level, *levels], key=RANKS.index)

    def is_surely_lowered(self, repo, since, until):
        return any(
            each.repo in (repo, None) and RANKS.index(each.level) < RANKS.index(self.repos[repo].level)
            for each in self.downgrades
            if each.surely_since <= since and until < each.surely_until
        )

    def open_pulls(self):
        return [pull for pull in self.pulls if pull.state.state == "open"]

    def events_of(self, number):
        return [event for event in self.events if event.pull and event.pull.number == number]

    def tries(self, delivery_id, repo):
        """The invocations that were given a message about that dispatch."""
        about_it = [each for each in self.invocations if delivery_id in each.about]
        return [each for each in about_it if any(name in each.about for name in self.repos[repo].names)]

    def runs_on(self, head, repo):
        return [run for run in self.runs if run.repo is repo and run.dispatch.tested_head == head]

    def dispatches_of(self, head, repo):
        return [each for each in self.dispatches if each.repo == repo.name and each.tested_head == head]
