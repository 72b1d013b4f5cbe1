"""`crcr smoke`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crcr.core.errors import RelayError, SettingError
from crcr.core.settings import GITHUB_COM, PRIVATE_KEY, WEBHOOK_SECRET, BlobUrl, Settings
from crcr_cli.arguments import Mistake, pr_numbered, relay_address, repo_named
from crcr_cli.commands.common import AsJson, errors_shown, print_json
from crcr_cli.commands.setup import Region, Stack
from crcr_cli.smoke.outcomes import Outcome
from crcr_cli.terminal import note, say

if TYPE_CHECKING:
    from crcr_cli.smoke.run import Finding

PUBLIC_FILE = f"{GITHUB_COM}/octocat/Hello-World/blob/master/README"
_STYLES = {Outcome.CONFIRMED: "green", Outcome.WRONG: "bold red", Outcome.NOT_CHECKED: "yellow"}


def smoke(
    stack: Stack = None,
    region: Region = None,
    env_file: Annotated[Path | None, typer.Option(help="The settings of `crcr serve`, in place of --stack.")] = None,
    url: Annotated[str | None, typer.Option(help="The relay's address. Default: the settings'.")] = None,
    pr: Annotated[str | None, typer.Option(help="The pull request for test checks. Default: the newest.")] = None,
    backend: Annotated[str | None, typer.Option(help="The repo for a test dispatch. Default: the upstream.")] = None,
    public_file: Annotated[
        str | None, typer.Option(help="A file in another public repo. Default: octocat/Hello-World's README.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Leave out whatever writes.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Write without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try a staging relay and GitHub against what crcr assumes of them. It exits with 1 if anything is wrong.

    With neither --stack nor --env-file, the settings come from the environment.

    \b
    Examples:
      crcr smoke --stack crcr-staging
      crcr smoke --env-file crcr.env --pr 12 --yes --json
    """
    # Imported here, so that the other commands start quickly.
    from crcr_cli.smoke.run import planned_writes, run_smoke_test
    from crcr_cli.smoke.staging import Staging

    with errors_shown(as_json):
        url, backend = url and relay_address(url, "--url"), backend and repo_named(backend)
        pr_number = pr_numbered(pr) if pr else None
        settings = _settings(stack, region, env_file)
        staging = Staging(
            settings,
            relay_url=_relay_url(url, settings),
            backend=backend or settings.upstream_repo,
            public_file=_public_file(public_file, settings),
            pr_number=pr_number,
        )
        staging.check_github_answers()
        if not read_only:
            note("This test writes to GitHub:")
            for write in planned_writes(staging):
                note(f"- {write}")
            if not (yes or _agrees()):
                raise RelayError("nothing was written: give --yes to agree, or --read-only")
    findings = run_smoke_test(staging, may_write=not read_only, tell=(lambda _: None) if as_json else _show)
    counts = Counter(finding.outcome for finding in findings)
    if as_json:
        print_json({"ok": not counts[Outcome.WRONG], "findings": [_row(finding) for finding in findings]})
    else:
        say(f"\n{', '.join(f'{counts[outcome]} {_words(outcome)}' for outcome in Outcome)}.", "bold")
    if counts[Outcome.WRONG]:
        raise typer.Exit(1)


def _settings(stack: str | None, region: str | None, env_file: Path | None) -> Settings:
    from crcr.github.app_key import load_key
    from crcr_cli.env_file import environment_with

    if stack and env_file:
        raise Mistake("give --stack or --env-file, not both")
    settings = Settings(_stack_settings(stack, region) if stack else environment_with(env_file))
    settings.check_addresses()
    _ = settings.app_id
    settings.required(*WEBHOOK_SECRET)
    load_key(settings.required(*PRIVATE_KEY))
    return settings


def _stack_settings(name: str, region: str | None) -> dict[str, str]:
    from crcr_cli.deployed_stack import NO_APP_YET, DeployedStack

    stack = DeployedStack(name, region)
    if stack.settings["GITHUB_APP_ID"] == NO_APP_YET:
        raise SettingError(f"the stack {name} has no App yet: run `crcr setup`, and deploy again with GitHubAppId")
    return stack.settings | {setting: stack.secret(setting) for setting, _ in (WEBHOOK_SECRET, PRIVATE_KEY)}


def _relay_url(given: str | None, settings: Settings) -> str:
    if not (url := given or settings.public_url):
        raise Mistake("give --url, or set PUBLIC_URL: it is the relay's address")
    return url.rstrip("/")


def _public_file(given: str | None, settings: Settings) -> BlobUrl | None:
    if given is None and settings.server_url != GITHUB_COM:
        return None
    if file := settings.blob_at((given or PUBLIC_FILE).strip()):
        return file
    raise Mistake(f"--public-file must be {settings.server_url}/<owner>/<repo>/blob/<ref>/<path>")


def _agrees() -> bool:
    try:
        return typer.confirm("Go on?", err=True)
    except typer.Abort:
        return False


def _show(finding: "Finding") -> None:
    say(f"{_words(finding.outcome):<13}{finding.assumption.statement}", _STYLES[finding.outcome])
    say(f"{'':<13}{finding.detail}", "dim")
    if finding.outcome is not Outcome.CONFIRMED:
        lead = "What follows" if finding.outcome is Outcome.WRONG else "If it is wrong"
        say(f"{'':<13}{lead}: {finding.assumption.if_wrong}")


def _words(outcome: Outcome) -> str:
    return outcome.replace("_", " ")


def _row(finding: "Finding") -> dict[str, str]:
    assumption = finding.assumption
    return {
        "id": assumption.id,
        "assumption": assumption.statement,
        "outcome": finding.outcome,
        "detail": finding.detail,
        "if_wrong": assumption.if_wrong,
    }
