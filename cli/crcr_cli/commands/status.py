"""`crcr status`"""

from collections import Counter
from typing import Annotated, Any

import typer
from rich.text import Text

from crcr.config.model import FILES
from crcr.config.wording import load_failure
from crcr.gate.rules import State
from crcr_cli.arguments import Mistake, pr_numbered, repo_named
from crcr_cli.client import ApiError, Client
from crcr_cli.commands.common import AsJson, Url, counted, errors_shown, print_json, shown_override, shown_time
from crcr_cli.commands.downgrade import shown_waiting
from crcr_cli.terminal import say, show_table, warn


def status(
    repo: Annotated[str | None, typer.Argument(help="Show this backend alone.", show_default=False)] = None,
    pr: Annotated[str | None, typer.Option(help="Show this pull request's gate, in place of REPO.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show each backend's level, its downgrades, and how many pull requests it blocks. It needs no token.

    \b
    Examples:
      crcr status
      crcr status acme/npu --json
      crcr status --pr 1234
    """
    with errors_shown(as_json):
        if repo and pr:
            raise Mistake("give REPO or --pr, not both; `crcr explain PR REPO` shows one backend on one pull request")
        client = Client(url)
        answer = client.get(f"/pulls/{pr_numbered(pr)}") if pr else _overview(client, repo and repo_named(repo))
        (print_json if as_json else show_pull_request if pr else _show_overview)(answer)


def show_pull_request(pull: dict[str, Any]) -> None:
    gate = pull["gate"]
    shown = f"the gate is {gate['conclusion']}" if gate and gate["conclusion"] else "there is no gate"
    say(f"Pull request {pull['pr_number']} is {pull['state']} at {pull['head_sha'][:10]}; {shown}.", "bold")
    if gate and gate["backends"]:
        show_table(["Backend", "State"], ([repo, state.replace("_", " ")] for repo, state in gate["backends"].items()))
    for waiver in pull["waivers"]:
        say(f"{waiver['repo']} is waived until the next push, by {waiver['by']}: {waiver['reason']}")


def _overview(client: Client, repo: str | None) -> dict[str, Any]:
    overview: dict[str, Any] = client.get("/repos")
    if repo:
        overview["repos"] = [row for row in overview["repos"] if row["repo"].lower() == repo.lower()]
        if not overview["repos"]:
            raise ApiError(f"{repo} is not in the allowlist")
    failing: Counter[str] = Counter()
    waiting: Counter[str] = Counter()
    for gate in client.get("/blocked")["gates"]:
        for name, state in gate["backends"].items():
            if State(state).blocks:
                (failing if State(state).fails else waiting)[name] += len(gate["pr_numbers"])
    for row in overview["repos"]:
        row |= {"failing_prs": failing[row["repo"]], "waiting_prs": waiting[row["repo"]]}
    return overview | {"mending": client.get("/mending")}


def _show_overview(overview: dict[str, Any]) -> None:
    for incident in overview["incidents"]:
        say(f"Incident {incident['id']}, since {shown_time(incident['since'])}: {incident['reason']}", "bold red")
    rows = sorted(overview["repos"], key=lambda row: row["formal_level"], reverse=True)
    show_table(
        ["Backend", "Level", "Blocks", "Notes"], ([row["repo"], _level(row), _blocks(row), _notes(row)] for row in rows)
    )
    if not overview["mending"]["done"]:
        say(f"A change is reaching the checks: {counted(overview['mending']['updated_prs'], 'pull request')} so far.")
    if overview["mending"].get("waiting_prs"):
        say(shown_waiting(overview["mending"]), "yellow")
    if (quota := overview.get("quota")) and quota["short"]:
        warn(_shortage(quota))
    for name in FILES:
        if overview[name]["error"]:
            warn(load_failure(name, overview[name]))
        for warning in overview[name]["warnings"]:
            warn(f"{name}: {warning}")


def _shortage(quota: dict[str, Any]) -> str:
    held_back = ", ".join(name.replace("_", " ") for name in quota["waiting"])
    words = f"GitHub's quota is short until {shown_time(quota['short_until'])}. Held back: {held_back}."
    if quota["limit"]:
        words += f" {quota['left']:,} of {quota['limit']:,} calls are left."
    if quota["kept_for_freed_gates"]:
        words += f" {quota['kept_for_freed_gates']:,} are kept for the gates that a downgrade has freed."
    if quota["new_checks_limited"]:
        words += " The policy's pace.new_checks_per_hour is nearly used up."
    return words


def _level(row: dict[str, Any]) -> Text:
    if row["level"] == row["formal_level"]:
        return Text(row["level"])
    return Text(f"{row['level']} (from {row['formal_level']})", "yellow")


def _blocks(row: dict[str, Any]) -> str:
    counts = ((row["failing_prs"], "failing"), (row["waiting_prs"], "waiting"))
    return ", ".join(f"{counted(count, 'PR')} {state}" for count, state in counts if count)


def _notes(row: dict[str, Any]) -> str:
    notes = [shown_override(override) for override in row["overrides"]]
    if row["unreachable"]:
        notes.append(f"unreachable since {shown_time(row['unreachable']['since'])}: {row['unreachable']['cause']}")
    if row["renamed_to"]:
        notes.append(f"now called {row['renamed_to']}: put that name in the allowlist")
    if row["claimed_by"]:
        notes.append(f"another repo (id {row['claimed_by']}) has taken this name: see `crcr accept`")
    if row["stale"]:
        notes.append(f"stale: no nightly report since {shown_time(row['nightly_at'])}")
    return "\n".join(notes)
