"""Probes of check runs, on a pull request's head. None of their runs fails, or has one of the relay's names."""

from typing import Any

from crcr.core.errors import GitHubError
from crcr_cli.smoke.outcomes import NotChecked, Wrong, is_refusal, wrong_if_refused
from crcr_cli.smoke.staging import Staging

NAME = "crcr-smoke"
# Apart, so that no later run hides it from the person who looks for its button.
BUTTONS_NAME = "crcr-smoke/buttons"
_OUTPUT = {
    "title": "Made by crcr smoke",
    "summary": "A test of how GitHub treats check runs. It should have no button.",
}
_BUTTON = {"label": "Stale", "description": "This button should have gone", "identifier": "smoke"}


def newest_counts(staging: Staging) -> str:
    older, newer = _create(staging, status="in_progress"), _create(staging, conclusion="neutral")
    # The hard case: the older is the last to be written and to complete.
    _update(staging, older, conclusion="success")
    if newer["id"] <= older["id"]:
        raise Wrong(f"run {newer['id']} was made after run {older['id']}")
    if (latest := [run["id"] for run in _listed(staging, "latest")]) != [newer["id"]]:
        raise Wrong(f"GitHub lists {latest} as the latest, though {newer['id']} was made last")
    return f"{newer['id']} hides {older['id']}, which completed later"


def cannot_reopen(staging: Staging) -> str:
    run = _create(staging, conclusion="neutral")
    try:
        status = _update(staging, run, status="in_progress")["status"]
    except GitHubError as error:
        if not is_refusal(error):
            raise
        return f"GitHub answered {error.status}"
    if status != "completed":
        raise Wrong(f"run {run['id']} went back to {status}")
    return "the run stayed completed"


def conclusion_changes(staging: Staging) -> str:
    run = _create(staging, conclusion="success")
    with wrong_if_refused():
        conclusion = _update(staging, run, status="completed", conclusion="neutral")["conclusion"]
    if conclusion != "neutral":
        raise Wrong(f"run {run['id']} stayed {conclusion}")
    return "success became neutral"


def buttons_clear(staging: Staging) -> str:
    run = _create(staging, BUTTONS_NAME, conclusion="neutral", actions=[_BUTTON])
    with wrong_if_refused():
        _update(staging, run, conclusion="neutral", actions=[])
    raise NotChecked(f"GitHub took it, but its API never shows buttons: see that {run['html_url']} has none")


def complete_pending(staging: Staging) -> str:
    """By the listing, which also has a run whose answer was lost, and any that a killed smoke test left."""
    head = staging.pull["head"]["sha"]
    staging.token("checks", "write")  # without either of these, no run was made
    try:
        pending = [run for run in _listed(staging, "all") if run["status"] != "completed"]
        for run in pending:
            _update(staging, run, conclusion="neutral")
    except GitHubError as error:
        raise Wrong(str(error)) from error
    return f"{len(pending)} had to be completed on {head[:10]}"


def _create(staging: Staging, name: str = NAME, **fields: object) -> Any:
    body = {"name": name, "head_sha": staging.pull["head"]["sha"], "output": _OUTPUT} | fields
    return staging.call(staging.token("checks", "write"), "POST", f"/repos/{staging.upstream}/check-runs", body)


def _update(staging: Staging, run: Any, **fields: object) -> Any:
    path = f"/repos/{staging.upstream}/check-runs/{run['id']}"
    return staging.call(staging.token("checks", "write"), "PATCH", path, fields)


def _listed(staging: Staging, which: str) -> list[Any]:
    path = f"/repos/{staging.upstream}/commits/{staging.pull['head']['sha']}/check-runs"
    query: dict[str, str | int] = {"check_name": NAME, "filter": which, "per_page": 100}
    if staging.settings.app_id.isdecimal():
        query["app_id"] = staging.settings.app_id
    return list(staging.call(staging.token("checks", "write"), "GET", path, query=query)["check_runs"])
