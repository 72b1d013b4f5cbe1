"""Probes of dispatches, files and commits."""

import secrets
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from crcr.core.errors import GitHubError
from crcr.core.json_body import compact
from crcr.core.settings import BlobUrl
from crcr_cli.smoke.outcomes import NotChecked, Wrong, wrong_if_refused
from crcr_cli.smoke.staging import Staging

EVENT_TYPE = "crcr-smoke"
PAYLOAD_BYTES = 65_000


def largest_payload(staging: Staging) -> str:
    token = staging.token("contents", "write", staging.backend)
    payload = {"padding": "x" * (PAYLOAD_BYTES - len(compact({"padding": ""})))}
    with wrong_if_refused():
        body = {"event_type": EVENT_TYPE, "client_payload": payload}
        staging.call(token, "POST", f"/repos/{staging.backend}/dispatches", body)
    return f"{staging.backend} took one"


def reads_public_repo(staging: Staging) -> str:
    if (file := staging.public_file) is None or file.repo.lower() == staging.upstream.lower():
        raise NotChecked("give --public-file a file in a public repo other than the upstream")
    with wrong_if_refused():
        _locate(staging, file, staging.token("contents", "read"))
    return f"it read {file}"


def commits_by_path(staging: Staging) -> str:
    source = staging.settings.allowlist_source if staging.settings.optional("ALLOWLIST_URL") else None
    if (file := source if isinstance(source, BlobUrl) else staging.public_file) is None:
        raise NotChecked("the allowlist is not on GitHub; give --public-file")
    try:
        token = staging.token("contents", "read", file.repo)
    except NotChecked:
        token = staging.token("contents", "read")
    ref, path = _locate(staging, file, token)

    def latest(of: str) -> Any:
        with wrong_if_refused():
            query: dict[str, str | int] = {"sha": ref, "path": of, "per_page": 1}
            return staging.call(token, "GET", f"/repos/{file.repo}/commits", query=query)

    if len(commits := latest(path)) != 1 or not (commits[0].get("html_url") and "message" in commits[0]["commit"]):
        raise Wrong(f"it gave no single commit with an address and a message for {path}")
    if latest(f"no-such-file-{secrets.token_hex(8)}"):
        raise Wrong("it gave a commit for a file that never was, so it ignores the path")
    return f"{path} was last changed in {commits[0]['sha'][:10]}"


def fork_commit_names_pull(staging: Staging) -> str:
    pull, repo = staging.pull, f"/repos/{staging.upstream}"
    advice = "give --pr an open pull request from a fork, with two commits or more"
    if pull["state"] != "open" or (pull["head"]["repo"] or {}).get("id") in (None, pull["base"]["repo"]["id"]):
        raise NotChecked(advice)
    span = f"{pull['base']['sha']}...{pull['head']['sha']}"
    commits = staging.call(staging.token("contents", "read"), "GET", f"{repo}/compare/{span}")["commits"]
    if not (earlier := [commit["sha"] for commit in commits if commit["sha"] != pull["head"]["sha"]]):
        raise NotChecked(advice)
    with wrong_if_refused():
        listed = staging.call(staging.token("pull_requests", "read"), "GET", f"{repo}/pulls/{pull['number']}/commits")
    # Both lists start with the oldest.
    if not {commit["sha"] for commit in listed} & set(earlier):
        raise Wrong(f"pull request {pull['number']} does not list its commit {earlier[0][:10]}")
    return f"pull request {pull['number']} lists its earlier commits"


def _locate(staging: Staging, file: BlobUrl, token: str) -> tuple[str, str]:
    """The ref and the path, which the URL alone does not tell apart."""
    for ref, path in file.splits:
        try:
            staging.call(token, "GET", f"/repos/{file.repo}/contents/{quote(path)}", query={"ref": ref})
        except GitHubError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        else:
            return ref, path
    raise GitHubError(f"GitHub answered 404 for {file}", status=HTTPStatus.NOT_FOUND)
