"""Routes for pull requests: their gates, their waivers, and what became of them at each backend."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from crcr.api.bodies import Reasoned, read_pr_number
from crcr.api.routes import Routes
from crcr.core.clock import Clock
from crcr.core.conclusion import Conclusion
from crcr.core.errors import UnseenPullRequest
from crcr.core.times import IsoTime, iso
from crcr.diagnostics.explain import Explain, PullExplanation
from crcr.gate.model import Gate
from crcr.gate.rules import State
from crcr.gate.store import Gates
from crcr.history.model import Act
from crcr.pulls.model import Waiver
from crcr.pulls.store import PullRequests
from crcr.pulls.waive import Waivers

route = Routes()


class WaiverBody(Reasoned):
    head_sha: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head_sha is not None and len(self.head_sha) < 7:
            raise ValueError("head_sha must be at least the first 7 characters of the commit")
        self.head_sha = self.head_sha and self.head_sha.lower()


class GateRow(TypedDict):
    """As it was last written to GitHub."""

    head_sha: str
    pr_numbers: Sequence[int]
    conclusion: Annotated[str, Meta(extra_json_schema={"enum": ["pending", *map(str, Conclusion)]})] | None
    backends: dict[str, State]


class GateList(TypedDict):
    gates: list[GateRow]


class WaiverRow(TypedDict):
    repo: str
    reason: str
    by: str
    at: IsoTime


class PullRow(TypedDict):
    pr_number: int
    state: Literal["open", "closed"]
    head_sha: str
    gate: GateRow | None
    waivers: list[WaiverRow]


@route("GET", "/api/v1/pulls/{number}")
def show_pull(number: str, pulls: PullRequests, gates: Gates) -> PullRow:
    """A pull request's gate and waivers"""
    pull = pulls.numbered(read_pr_number(number))
    if pull is None or pull.snapshot is None:
        raise UnseenPullRequest(int(number))
    gate = gates.get(gates.key(pull.snapshot.head_sha))
    return {
        "pr_number": pull.number,
        "state": "open" if pull.snapshot.is_open else "closed",
        "head_sha": pull.snapshot.head_sha,
        "gate": _gate_row(gate) if gate else None,
        "waivers": list(map(_waiver_row, pull.head.waivers.values())),
    }


@route("GET", "/api/v1/pulls/{number}/explanation")
def explain_pull(number: str, for_maintainer: bool, explain: Explain) -> PullExplanation:
    """What happened at each backend"""
    return explain(read_pr_number(number), for_maintainer=for_maintainer)


@route("GET", "/api/v1/blocked")
def list_blocked(gates: Gates) -> GateList:
    """The gates that have not passed"""
    return {"gates": list(map(_gate_row, gates.blocking()))}


@route("PUT", "/api/v1/pulls/{number}/waivers/{owner}/{repo}")
def waive(by: str, body: WaiverBody, number: str, repo: str, waivers: Waivers, gates: Gates, clock: Clock) -> PullRow:
    """Waive a backend until the next push"""
    waivers.grant(read_pr_number(number), repo, Act(by, clock(), body.required_reason), body.head_sha)
    return show_pull(number, waivers.pulls, gates)


@route("DELETE", "/api/v1/pulls/{number}/waivers/{owner}/{repo}")
def withdraw_waiver(
    by: str, body: Reasoned, number: str, repo: str, waivers: Waivers, gates: Gates, clock: Clock
) -> PullRow:
    """Withdraw a waiver"""
    waivers.withdraw(read_pr_number(number), repo, Act(by, clock(), body.reason or "withdrawn"))
    return show_pull(number, waivers.pulls, gates)


def _waiver_row(waiver: Waiver) -> WaiverRow:
    return {"repo": waiver.repo, "reason": waiver.act.reason, "by": waiver.act.by, "at": iso(waiver.act.at)}


def _gate_row(gate: Gate) -> GateRow:
    conclusion = (gate.check.conclusion or "pending") if gate.check else None
    return {"head_sha": gate.head_sha, "pr_numbers": gate.open_prs, "conclusion": conclusion, "backends": gate.states}
