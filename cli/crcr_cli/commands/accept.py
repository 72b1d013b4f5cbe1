"""`crcr accept`"""

from typing import Annotated

import typer

from crcr_cli.arguments import check_reason, repo_named
from crcr_cli.client import Client
from crcr_cli.commands.common import AsJson, Url, errors_shown, print_json
from crcr_cli.terminal import say


def accept(
    repo: Annotated[str, typer.Argument(help="The name in the allowlist.")],
    reason: Annotated[str, typer.Option(help="For the history.")] = "accepted as the repo of this name",
    repo_id: Annotated[int | None, typer.Option("--id", help="Refuse unless this is its id on GitHub.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Let the repo that now has a listed name take that entry over, with its level and history.

    \b
    Example:
      crcr accept acme/npu --id 123456 --reason "deleted and made again by its owners"
    """
    with errors_shown(as_json):
        check_reason(reason, required=True)
        name, client = repo_named(repo), Client(url)
        before = {row["repo"].lower(): row["repo_id"] for row in client.get("/repos")["repos"]}
        answer = client.change("POST", f"/repos/{name}/accept", reason=reason, repo_id=repo_id)
    answer["changed"] = before.get(name.lower()) != answer["repo_id"]
    if as_json:
        print_json(answer)
    elif not answer["changed"]:
        say(f"Nothing changed: {answer['repo']} was the repo with the id {answer['repo_id']} already.")
    else:
        say(f"{answer['repo']} is now the repo with the id {answer['repo_id']}. It gets the next event.", "green")
