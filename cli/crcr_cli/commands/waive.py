"""`crcr waive`"""

import re
import time
from typing import Annotated, Any

import typer

from crcr_cli.arguments import Mistake, check_reason, pr_numbered, repo_named
from crcr_cli.client import Client
from crcr_cli.commands.common import AsJson, NoWait, Url, errors_shown, print_json
from crcr_cli.commands.status import show_pull_request
from crcr_cli.progress import POLL_SECONDS
from crcr_cli.terminal import warn

PATIENCE = 90


def waive(
    pr: Annotated[str, typer.Argument(help="The pull request's number or address.")],
    repo: Annotated[str, typer.Argument(help="The backend, as owner/repo.")],
    reason: Annotated[str | None, typer.Option(help="Required, except with --undo. Shown on the pull request.")] = None,
    sha: Annotated[str | None, typer.Option(help="Refuse unless this is still the head.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Withdraw the waiver.")] = False,
    no_wait: NoWait = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Let one pull request merge without one backend, until its next push.

    \b
    Examples:
      crcr waive 1234 acme/npu --reason "fails on main too"
      crcr waive 1234 acme/npu --undo
    """
    with errors_shown(as_json):
        check_reason(reason, required=not undo)
        if sha is not None and undo:
            raise Mistake("--sha does not go with --undo")
        if sha is not None and not re.fullmatch("[0-9a-fA-F]{7,64}", sha):
            raise Mistake("--sha must be at least the first 7 characters of the commit")
        number, name, client = pr_numbered(pr), repo_named(repo), Client(url)
        path = f"/pulls/{number}/waivers/{name}"
        if undo:
            pull = client.change("DELETE", path, reason=reason)
        else:
            pull = client.change("PUT", path, reason=reason, head_sha=sha)
        deadline = time.monotonic() + PATIENCE
        while not no_wait and _gate_lags(pull, name):
            if time.monotonic() > deadline:
                warn("it is recorded, but GitHub does not show it yet; the relay keeps trying")
                break
            time.sleep(POLL_SECONDS)
            pull = client.get(f"/pulls/{number}")
        (print_json if as_json else show_pull_request)(pull)


def _gate_lags(pull: dict[str, Any], repo: str) -> bool:
    states = {name.lower(): state for name, state in (pull["gate"] or {"backends": {}})["backends"].items()}
    is_waived = any(waiver["repo"].lower() == repo.lower() for waiver in pull["waivers"])
    state = states.get(repo.lower())
    return state not in (None, "downgraded", "not_applicable") and (state == "waived") != is_waived
