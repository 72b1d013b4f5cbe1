"""Probes of the App's registration, its tokens and its webhook deliveries."""

from datetime import datetime
from http import HTTPStatus
from itertools import pairwise
from typing import Any

from crcr.core.errors import GitHubError
from crcr.core.times import MINUTE
from crcr_cli.registration.manifest import EVENTS, WEBHOOK_PATH, permissions_for
from crcr_cli.smoke.outcomes import NotChecked, Wrong, is_refusal, wrong_if_refused
from crcr_cli.smoke.staging import Staging

_UNUSED_PERMISSIONS = ("deployments", "pages", "packages")
# GitHub leaves it out of an App's `events`, even when the App is subscribed.
_NEVER_LISTED = "installation_target"


def installed(staging: Staging) -> str:
    with wrong_if_refused():
        installation = staging.installation(staging.upstream)
    if installation.get("suspended_at"):
        raise Wrong("the installation is suspended")
    granted, needed = installation["permissions"], permissions_for(staging.settings, notices=False)
    if lacking := [f"{name}:{access}" for name, access in needed.items() if granted.get(name) not in (access, "write")]:
        raise Wrong(f"the installation lacks {', '.join(lacking)}")
    return f"installation {installation['id']}"


def subscribed(staging: Staging) -> str:
    events = staging.as_app("GET", "/app")["events"]
    needed = [event for event in EVENTS if event != _NEVER_LISTED]
    if lacking := [event for event in needed if event not in events]:
        raise Wrong(f"it is not subscribed to {', '.join(lacking)}")
    return f"{', '.join(needed)}. GitHub's API never shows {_NEVER_LISTED}: see that it is ticked in the App's settings"


def webhook_url(staging: Staging) -> str:
    staging.installation(staging.upstream)  # so that a refusal below is not about the key
    with wrong_if_refused():
        url = staging.as_app("GET", "/app/hook/config").get("url")
    if url not in {f"{address}{WEBHOOK_PATH}" for address in (staging.relay_url, staging.settings.public_url)}:
        raise Wrong(f"it is {url}")
    return str(url)


def delivery_taken(staging: Staging) -> str:
    # GitHub sends its ping before the relay can have the secret.
    deliveries = [each for each in _deliveries(staging) if each["event"] in ("pull_request", "push")]
    if not deliveries:
        raise NotChecked(f"open a pull request on {staging.upstream} first")
    latest = max(deliveries, key=_delivered_at)
    seen = f"the {latest['event']} of {latest['delivered_at']} got {latest['status_code']} ({latest['status']})"
    if not 200 <= latest["status_code"] < 300:
        raise Wrong(seen)
    return seen


def newest_delivery_first(staging: Staging) -> str:
    times = [_delivered_at(each) for each in _deliveries(staging)]
    if len(set(times)) < 2:
        raise NotChecked("the log needs two deliveries: push to a pull request")
    # Deliveries that overlap may be logged a little out of turn.
    if times[0] <= times[-1] or any(below - above > MINUTE for above, below in pairwise(times)):
        raise Wrong("an older delivery is listed above a newer one")
    return f"of {len(times)} deliveries"


def ungranted_permission(staging: Staging) -> str:
    staging.token("metadata", "read")  # so that a refusal below is about the permission
    granted = staging.installation(staging.upstream)["permissions"]
    if (permission := next((name for name in _UNUSED_PERMISSIONS if name not in granted), None)) is None:
        raise NotChecked("the App has every permission that this could ask for")
    try:
        staging.mint(staging.upstream, permission, "read")
    except GitHubError as error:
        if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
            return f"{permission}:read got 422"
        if is_refusal(error):
            raise Wrong(str(error)) from error
        raise
    raise Wrong(f"GitHub gave a token when asked for {permission}:read")


def token_names_repo(staging: Staging) -> str:
    repos = staging.mint(staging.upstream, "metadata", "read").get("repositories") or []
    named = [(repo.get("id"), repo.get("full_name")) for repo in repos]
    if len(named) != 1 or not isinstance(named[0][0], int) or str(named[0][1]).lower() != staging.upstream.lower():
        raise Wrong(f"its `repositories` holds {named or 'nothing'}")
    return f"{named[0][1]} has the id {named[0][0]}"


def _deliveries(staging: Staging) -> list[Any]:
    # Each write of a check comes back as a delivery too, and those soon fill a short page.
    return list(staging.as_app("GET", "/app/hook/deliveries", query={"per_page": 100}))


def _delivered_at(delivery: Any) -> float:
    return datetime.fromisoformat(delivery["delivered_at"]).timestamp()
