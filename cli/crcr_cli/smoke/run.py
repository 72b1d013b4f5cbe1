"""Going through the assumptions."""

from collections.abc import Callable
from typing import NamedTuple

from crcr.core.errors import GitHubError
from crcr_cli.smoke import check_probes, repo_probes
from crcr_cli.smoke.assumptions import ASSUMPTIONS, NOTHING_PENDING, WIRING, Assumption
from crcr_cli.smoke.outcomes import NotChecked, Outcome, Wrong
from crcr_cli.smoke.staging import Staging


class Finding(NamedTuple):
    assumption: Assumption
    outcome: Outcome
    detail: str


def planned_writes(staging: Staging) -> list[str]:
    dispatch = (
        f"one repository_dispatch of the type {repo_probes.EVENT_TYPE} to {staging.backend}, "
        "which starts any workflow there that listens to all types"
    )
    try:
        pull = staging.pull
    except NotChecked:
        return [dispatch]
    return [
        f"five check runs named {check_probes.NAME} or {check_probes.BUTTONS_NAME} on the head of "
        f"{staging.upstream}#{pull['number']}; none fails, and GitHub cannot delete them",
        dispatch,
    ]


def run_smoke_test(staging: Staging, *, may_write: bool, tell: Callable[[Finding], None]) -> list[Finding]:
    findings = []

    def examine(assumption: Assumption) -> None:
        findings.append(Finding(assumption, *_probe(assumption, staging, may_write)))
        tell(findings[-1])

    try:
        for assumption in *WIRING, *ASSUMPTIONS:
            examine(assumption)
    finally:
        examine(NOTHING_PENDING)
    return findings


def _probe(assumption: Assumption, staging: Staging, may_write: bool) -> tuple[Outcome, str]:
    if isinstance(assumption.probe, str):
        return Outcome.NOT_CHECKED, f"by hand: {assumption.probe}"
    if assumption.writes and not may_write:
        return Outcome.NOT_CHECKED, "it writes, and --read-only was given"
    try:
        return Outcome.CONFIRMED, assumption.probe(staging)
    except Wrong as error:
        return Outcome.WRONG, str(error)
    except (NotChecked, GitHubError) as error:
        return Outcome.NOT_CHECKED, str(error)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # The probes read only the fields that GitHub's description promises.
        return Outcome.WRONG, f"GitHub's answer has an unexpected shape ({type(error).__name__}: {error})"
