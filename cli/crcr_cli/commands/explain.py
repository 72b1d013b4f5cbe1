"""`crcr explain`"""

from typing import Annotated, Any

import typer
from rich.text import Text

from crcr.comparison.wording import LABELS
from crcr.results.outcomes import Blame
from crcr_cli.arguments import pr_numbered, repo_named
from crcr_cli.client import ApiError, Client
from crcr_cli.commands.common import AsJson, Url, errors_shown, print_json, shown_time
from crcr_cli.terminal import say, show_table

_STYLES = {"passed": "green", "failed": "red", "given_up": "red", "retrying": "yellow", "silent": "yellow"}


def explain(
    pr: Annotated[str, typer.Argument(help="The pull request's number or address.")],
    repo: Annotated[
        str | None, typer.Argument(help="This backend alone, with every event.", show_default=False)
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Say what happened to a pull request at each backend, and why. It needs no token.

    \b
    Examples:
      crcr explain 1234
      crcr explain 1234 acme/npu
    """
    with errors_shown(as_json):
        number, repo = pr_numbered(pr), repo and repo_named(repo)
        answer = Client(url, may_sign_in=True).get_even_as_nobody(f"/pulls/{number}/explanation")
        if repo:
            answer["repos"] = [row for row in answer["repos"] if row["repo"].lower() == repo.lower()]
            if not answer["repos"]:
                raise ApiError(f"{repo} is not in the allowlist")
    if as_json:
        print_json(answer)
        return
    say(f"Pull request {answer['pr_number']} at {(answer['head_sha'] or '')[:10]}", "bold")
    show_table(["Backend", "Level", "Outcome", "Why", "Its check"], map(_cells, answer["repos"]))
    for row in answer["repos"]:
        _show_failures(row)
        # Of earlier heads, only what went amiss is news.
        head_sha = answer["head_sha"]
        events = [
            event for event in row["events"] if repo or (event["fate"] != "sent" and event["head_sha"] != head_sha)
        ]
        for event in events:
            what = f"{event['event']} of {event['head_sha'][:10]}"
            say(f"{row['repo']}, {shown_time(event['at'])}, {what}: {event['why']}")


def _cells(row: dict[str, Any]) -> list[str | Text]:
    outcome = Text(row["outcome"].replace("_", " "), _STYLES.get(row["outcome"], ""))
    return [row["repo"], row["level"], outcome, row["why"], row["check"]]


def _show_failures(row: dict[str, Any]) -> None:
    for failure in row["failures"]:
        say(f"{row['repo']}: {failure['workflow_name']} / {failure['job_name']}: {failure['conclusion']}", "bold")
        if failure["blame"]:
            say(f"  {LABELS[Blame(failure['blame'])]}. {failure['why']}")
        if failure["only_here"]:
            say(f"  Failing only here: {', '.join(failure['only_here'])}")
        if failure["url"]:
            say(f"  {failure['url']}", "dim")
