"""What happened around the relay, as those outside it know it. The oracle judges by these."""

import math
from dataclasses import dataclass, field

from tests.simulation.agenda import MINUTE

TIMEOUT = 30 * MINUTE
PASSING = ("success", "neutral", "skipped")
RANKS = ["paused", "L1", "L2", "L3", "L4"]


@dataclass(frozen=True, eq=False)
class Listed:
    """A repo of the allowlist. The policy requires every workflow of one at L4."""

    name: str
    level: str
    workflows: dict  # the names of each one's jobs
    wants_pull_requests: bool = True
    takes_drafts: bool = True

    @property
    def device(self):
        return self.name.partition("/")[0]

    @property
    def label(self):
        return f"ciflow/crcr/{self.device}"


@dataclass(eq=False)
class Exchange:
    """With the relay. From the first try until an acknowledgement, it may or may not have been stored."""

    first_sent_at: float = math.inf
    acknowledged_at: float = math.inf

    @property
    def is_acknowledged(self):
        return self.acknowledged_at < math.inf


@dataclass(kw_only=True, eq=False)
class Event(Exchange):
    id: str
    payload: dict

    @property
    def is_relayed(self):
        return "ref" in self.payload or self.payload["action"] in ("opened", "reopened", "synchronize", "closed")

    @property
    def head(self):
        return self.pr_number and self.payload["pull_request"]["head"]["sha"]

    @property
    def is_of_a_draft(self):
        return bool(self.pr_number and self.payload["pull_request"]["draft"])

    @property
    def pr_number(self):
        """None for a push."""
        return self.payload.get("number")


@dataclass(kw_only=True)
class Report(Exchange):
    attempt: int
    job: str
    conclusion: str | None  # None for a start


@dataclass(eq=False)
class Dispatch:
    """As a repo received it."""

    repo: str
    payload: dict
    at: float
    sender: object  # the invocation

    @property
    def delivery_id(self):
        return self.payload["delivery_id"]

    @property
    def tested_head(self):
        """None unless it asks for a run on a pull request."""
        is_tested = "pr_number" in self.payload and self.payload["payload"].get("action") != "closed"
        return self.payload["head_sha"] if is_tested else None


@dataclass(eq=False)
class Run:
    id: int
    workflow: str
    dispatch: Dispatch
    attempts: list  # the sandbox's own
    reports: list = field(default_factory=list)

    @property
    def repo(self):
        return self.dispatch.repo


@dataclass(eq=False)
class Downgrade:
    """The time in which a maintainer or the allowlist may have held a repo below its level."""

    repo: str | None  # None for all
    level: str
    since: float
    until: float


@dataclass(eq=False)
class Intrusion:
    what: str
    reply: object
    invocation: object


@dataclass(eq=False)
class Facts:
    repos: dict  # by name
    invocations: list
    pulls: list = field(default_factory=list)  # the sandbox's own
    events: list = field(default_factory=list)  # in the order in which they happened
    dispatches: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    downgrades: list = field(default_factory=list)
    uninstalled: set = field(default_factory=set)
    intrusions: list = field(default_factory=list)
    wrongly_refused: list = field(default_factory=list)

    def lowest_level(self, repo, since, until):
        held = [each for each in self.downgrades if each.since <= until and since < each.until]
        levels = [each.level for each in held if each.repo in (repo, None)]
        return min([self.repos[repo].level, *levels], key=RANKS.index)

    def open_pulls(self):
        return [pull for pull in self.pulls if pull.state.state == "open"]

    def has_checks(self, repo, pull, now):
        level = self.lowest_level(repo.name, now, now)
        return level == repo.level and (level == "L4" or (level == "L3" and repo.label in pull.state.labels))

    def tries(self, delivery_id, repo):
        """The invocations that were given a message about that dispatch."""
        return [each for each in self.invocations if delivery_id in each.about and repo in each.about]

    def runs_on(self, head, repo, workflow):
        return [
            run for run in self.runs if (run.dispatch.tested_head, run.repo, run.workflow) == (head, repo, workflow)
        ]

    def is_surely_newer(self, run, other):
        """By dispatch time, then first report. Where tries overlap, either order is right."""
        delivery_id, other_id = run.dispatch.delivery_id, other.dispatch.delivery_id
        if delivery_id == other_id:
            began_at = min(report.first_sent_at for report in run.reports)
            return run is not other and any(report.acknowledged_at < began_at for report in other.reports)
        return self.tries(delivery_id, run.repo)[0].began_at > max(
            each.at for each in self.dispatches if (each.delivery_id, each.repo) == (other_id, other.repo)
        )

    def maybe_newest(self, runs, rivals):
        return [run for run in runs if not any(self.is_surely_newer(rival, run) for rival in rivals)]
