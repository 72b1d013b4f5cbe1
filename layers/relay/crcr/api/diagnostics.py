"""The routes behind `/health`, `crcr doctor` and `crcr replay`."""

import re
from typing import Annotated, TypedDict

from msgspec import Meta

from crcr.api.bodies import Reasoned, read_repo
from crcr.api.maintainers import Maintainers
from crcr.api.routes import Routes
from crcr.callbacks.rejected import RejectedCallback
from crcr.callbacks.store import RejectedCallbacks
from crcr.core.times import IsoTime, iso
from crcr.diagnostics.checkups import Checkup
from crcr.diagnostics.diagnose import Diagnose
from crcr.diagnostics.health import Health, HealthReport
from crcr.diagnostics.replay import GivenUpPage, Replay
from crcr.storage.paging import PAGE_SIZE

route = Routes()


class ReplayBody(Reasoned):
    handles: Annotated[list[Annotated[str, Meta(max_length=1_000)]], Meta(max_length=PAGE_SIZE)]


class Diagnosis(TypedDict):
    links: list[Checkup]


class RepoDiagnosis(Diagnosis):
    repo: str


class RejectedRow(TypedDict):
    sender: str
    repo: str | None
    answer: str
    cause: str
    count: int
    first_at: IsoTime
    last_at: IsoTime


class RejectedList(TypedDict):
    callbacks: list[RejectedRow]


class Replayed(TypedDict):
    replayed: int


@route("GET", "/health")
def check_health(health: Health) -> HealthReport:
    """Whether the relay can work"""
    return health()


@route("GET", "/api/v1/diagnosis")
def diagnose_relay(diagnose: Diagnose) -> Diagnosis:
    """The links that all backends share"""
    return {"links": list(diagnose.relay())}


@route("GET", "/api/v1/repos/{owner}/{repo}/diagnosis")
def diagnose_backend(repo: str, token: str, diagnose: Diagnose, maintainers: Maintainers) -> RepoDiagnosis:
    """Each link to a backend"""

    def may_see_details(name: str) -> bool:
        is_token = bool(re.fullmatch("[!-~]+", token))
        return is_token and (diagnose.inspector.can_see(token, name) or maintainers.includes(token))

    listed_as, links = diagnose.backend(read_repo(*repo.split("/", 1)), may_see_details)
    return {"repo": listed_as, "links": links}


@route("GET", "/api/v1/turned-away")
def list_rejected(by: str, store: RejectedCallbacks) -> RejectedList:
    """Callbacks that left no job"""
    return {"callbacks": list(map(_rejected_row, store.newest_first()))}


@route("GET", "/api/v1/given-up")
def list_given_up(by: str, replay: Replay, cursor: str | None = None) -> GivenUpPage:
    """Work that was given up"""
    return replay.given_up(cursor)


@route("POST", "/api/v1/replay")
def replay_work(by: str, body: ReplayBody, replay: Replay) -> Replayed:
    """Try it again"""
    return {"replayed": replay(body.handles, by, body.reason)}


def _rejected_row(rejected: RejectedCallback) -> RejectedRow:
    return {
        "sender": rejected.sender.name,
        "repo": rejected.sender.repo,
        "answer": rejected.answer,
        "cause": rejected.cause,
        "count": rejected.count,
        "first_at": iso(rejected.first_at),
        "last_at": iso(rejected.last_at),
    }
