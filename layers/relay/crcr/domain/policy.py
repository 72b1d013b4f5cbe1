"""The relay's own settings, from `policy.yml`. These structs are also the file's schema."""

from enum import StrEnum
from typing import Annotated

from msgspec import Struct

from crcr.domain.allowlist import REPO_PATTERN, Allowlist
from crcr.domain.levels import Level
from crcr.domain.scalars import choice, flag, matching, span, whole_number
from crcr.domain.times import DAY, HOUR, MINUTE, duration

RepoName = Annotated[str, matching(REPO_PATTERN, "a repo as owner/repo", str.lower)]
WorkflowName = Annotated[str, matching(".{1,500}", "a workflow's name")]

_TIMEOUT = span(5 * MINUTE, 30 * DAY)


class GateMode(StrEnum):
    AUTO = "auto"
    ALWAYS = "always"
    OFF = "off"


class Section(Struct, frozen=True, omit_defaults=True):
    """Stored without its defaults, so that a later release's defaults apply."""


class Downgrades(Section, frozen=True):
    default: Annotated[float, span(MINUTE, 365 * DAY), "How long one lasts unless the maintainer says."] = DAY
    longest: Annotated[float, span(MINUTE, 365 * DAY), "The most that a maintainer may ask for."] = 30 * DAY

    def __post_init__(self) -> None:
        if self.default > self.longest:
            raise ValueError(f"default ({duration(self.default)}) is more than longest ({duration(self.longest)})")


class CatchUp(Section, frozen=True):
    active_within: Annotated[float, span(0, 365 * DAY), "Older pull requests get a button instead."] = 7 * DAY
    per_minute: Annotated[int, whole_number(1, 1_000), "How many one repo is sent in a minute."] = 10


class Pacing(Section, frozen=True):
    check_writes_per_minute: Annotated[
        int, whole_number(0, 10_000), "For creating check runs, and as many for updating them. 0 turns pacing off."
    ] = 180
    comments_per_minute: Annotated[int, whole_number(1, 1_000), "GitHub allows about 500 comments an hour."] = 8


class RepoPolicy(Section, frozen=True):
    required_workflows: Annotated[
        tuple[WorkflowName, ...], "The workflows that the gate waits for. Without them it may pass early."
    ] = ()
    timeout: Annotated[float | None, _TIMEOUT, "Replaces the general timeout."] = None
    allow_pull_request_tokens: Annotated[
        bool, flag(), "Take reports from runs under pull_request or pull_request_target, which strangers can start."
    ] = False


class Policy(Section, frozen=True):
    gate: Annotated[GateMode, choice(GateMode), "auto: from when the allowlist first has an L4 repo."] = GateMode.AUTO
    timeout: Annotated[float, _TIMEOUT, "How long a job, or a backend that owes a result, may be silent."] = 6 * HOUR
    mention_oncalls: Annotated[bool, flag(), "Comment on a pull request when a backend's check first fails."] = True
    allow_waivers: Annotated[bool, flag(), "Let maintainers waive a backend on one head."] = True
    downgrades: Annotated[Downgrades, "Temporary downgrades."] = Downgrades()
    catch_up: Annotated[CatchUp, "Dispatches to a backend that never got a pull request's head."] = CatchUp()
    pace: Annotated[Pacing, "How fast the relay writes to the upstream repo."] = Pacing()
    repos: Annotated[dict[RepoName, RepoPolicy], "Settings for single repos."] = {}

    def of(self, repo: str) -> RepoPolicy:
        return self.repos.get(repo.lower()) or RepoPolicy()

    def timeout_of(self, repo: str) -> float:
        return self.of(repo).timeout or self.timeout

    def warnings(self, allowlist: Allowlist) -> list[str]:
        unlisted = [repo for repo in self.repos if not allowlist.find(repo)]
        vague = [
            backend.repo
            for backend in allowlist.backends
            if backend.level is Level.L4 and backend.subscribes_to("pull_request")
            if self.gate is not GateMode.OFF and not self.of(backend.repo).required_workflows
        ]
        return [
            *(f"{repo} has a policy, but is not in the allowlist" for repo in unlisted),
            *(f"{repo} is at L4 with no required_workflows, so the gate may pass early" for repo in vague),
        ]
