"""`crcr incident`"""

import time
from typing import Annotated, Any
from urllib.parse import quote

import typer

from crcr.core.times import iso_or_none
from crcr_cli.arguments import Mistake, check_reason, seconds_in, target_in, time_in
from crcr_cli.client import ApiError, Client
from crcr_cli.commands.common import AsJson, NoWait, Url, errors_shown, print_json, shown_time
from crcr_cli.commands.downgrade import show_done
from crcr_cli.progress import follow_resync
from crcr_cli.terminal import say, show_table

app = typer.Typer(
    help="Record when the upstream itself was broken, so that no backend is blamed.", no_args_is_help=True
)

Reason = Annotated[str | None, typer.Option(help="For the history.")]


@app.command()
def declare(
    reason: Annotated[str, typer.Option(help="What is broken.")],
    since: Annotated[
        str | None, typer.Option(help="Such as '2h ago' or '2026-05-04 21:30' (UTC). Default: now.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="When it ended, or will. Default: in 24h.")] = None,
    lasting: Annotated[
        str | None, typer.Option("--for", help="Its length from the start, in place of --until.")
    ] = None,
    downgrade_to: Annotated[str | None, typer.Option(help="Also lower every backend to L3, L2, L1 or paused.")] = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Declare an incident, now or for a past period.

    \b
    Examples:
      crcr incident declare --reason "main does not build" --for 3h --downgrade-to L2
      crcr incident declare --reason "bad toolchain bump" --since "2026-05-04 21:30" --until "2026-05-05 02:00"
    """
    with errors_shown(as_json):
        check_reason(reason, required=True)
        downgrade_to = target_in(downgrade_to, "--downgrade-to")
        start, end, seconds = time_in(since, "--since"), time_in(until, "--until"), seconds_in(lasting, "--for")
        if seconds and end:
            raise Mistake("give --for or --until, not both")
        if start and end and end <= start:
            raise Mistake("--until must be after --since")
        end = (start or time.time()) + seconds if seconds else end
        client = Client(url)
        period = {"since": iso_or_none(start), "until": iso_or_none(end)}
        incident = client.change("POST", "/incidents", reason=reason, downgrade_to=downgrade_to, **period)
        downgraded = f" Every backend is at most {downgrade_to} until then." if downgrade_to else ""
        words = f"Declared incident {incident['id']}: {_period(incident)}.{downgraded}"
        _finish(client, incident, words, wait=bool(downgrade_to) and not no_wait, as_json=as_json)


@app.command()
def end(
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Needed if several are active.")] = None,
    reason: Reason = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """End an incident now, along with the downgrade that came with it.

    \b
    Example:
      crcr incident end --reason "the revert has landed"
    """
    with errors_shown(as_json):
        check_reason(reason)
        client = Client(url)
        path = f"/incidents/{quote(incident_id or _the_active_one(client), safe='')}/end"
        incident = client.change("POST", path, reason=reason)
        words = f"Incident {incident['id']} is {incident['state']}: {_period(incident)}."
        _finish(client, incident, words, wait=not no_wait, as_json=as_json)


@app.command()
def withdraw(
    incident_id: Annotated[str, typer.Argument(metavar="ID")],
    reason: Reason = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Take back an incident that was declared by mistake, so that it excuses nothing.

    \b
    Example:
      crcr incident withdraw 3fa85f64 --reason "wrong day"
    """
    with errors_shown(as_json):
        check_reason(reason)
        client = Client(url)
        incident = client.change("DELETE", f"/incidents/{quote(incident_id, safe='')}", reason=reason)
        _finish(client, incident, f"Withdrew incident {incident['id']}.", wait=not no_wait, as_json=as_json)


@app.command("list")
def list_incidents(as_json: AsJson = False, url: Url = None) -> None:
    """Show every incident, newest first. It needs no token."""
    with errors_shown(as_json):
        answer = Client(url).get("/incidents")
    if as_json:
        print_json(answer)
    elif not answer["incidents"]:
        say("No incident has been declared.")
    else:
        rows = ([each["id"], each["state"], _period(each), each["by"], each["reason"]] for each in answer["incidents"])
        show_table(["Id", "State", "Period", "Who", "Why"], rows)


def _the_active_one(client: Client) -> str:
    active: list[str] = [each["id"] for each in client.get("/incidents")["incidents"] if each["state"] == "active"]
    if len(active) != 1:
        raise ApiError(f"name one of the active incidents: {', '.join(active)}" if active else "no incident is active")
    return active[0]


def _finish(client: Client, incident: dict[str, Any], words: str, *, wait: bool, as_json: bool) -> None:
    if not as_json:
        say(words, "bold")
    if wait and not client.get("/mending")["done"]:
        incident["mending"] = follow_resync(client)
    if as_json:
        print_json(incident)
    elif "mending" in incident:
        show_done(incident["mending"])


def _period(incident: dict[str, Any]) -> str:
    return f"{shown_time(incident['since'])} to {shown_time(incident['until'])}"
