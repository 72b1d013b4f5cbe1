"""`crcr setup`"""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crcr.core.errors import SettingError
from crcr.core.settings import WEBHOOK_SECRET, Settings
from crcr_cli.commands.common import errors_shown
from crcr_cli.terminal import fail, say, warn

if TYPE_CHECKING:
    from crcr_cli.registration.destinations import Destination

ON_AWS, ON_ONE_MACHINE, THE_APP = "On AWS", "For `crcr serve`", "The App"
Stack = Annotated[str | None, typer.Option(help="A deployed stack's name.", rich_help_panel=ON_AWS)]
Region = Annotated[str | None, typer.Option(help="Its region, if not your default.", rich_help_panel=ON_AWS)]


def _setting(name: str, meaning: str) -> object:
    return typer.Option(envvar=name, help=meaning, rich_help_panel=ON_ONE_MACHINE)


def setup(
    context: typer.Context,
    stack: Stack = None,
    region: Region = None,
    env_file: Annotated[
        Path | None, typer.Option(help="The file of settings to write or add to.", rich_help_panel=ON_ONE_MACHINE)
    ] = None,
    upstream: Annotated[str | None, _setting("UPSTREAM_REPO", "The upstream project, as owner/repo.")] = None,
    url: Annotated[str | None, _setting("PUBLIC_URL", "The address at which GitHub reaches the relay.")] = None,
    allowlist: Annotated[str | None, _setting("ALLOWLIST_URL", "The allowlist's address or path.")] = None,
    admin_team: Annotated[str | None, _setting("ADMIN_TEAM", "The team of CI maintainers.")] = None,
    github_url: Annotated[str | None, _setting("GITHUB_SERVER_URL", "For Enterprise Server.")] = None,
    github_api_url: Annotated[str | None, _setting("GITHUB_API_URL", "If it does not follow the server.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Default: crcr-<repo>. GitHub lets you change it.", rich_help_panel=THE_APP)
    ] = None,
    org: Annotated[
        str | None, typer.Option(help="The organisation to own it. Default: the upstream's.", rich_help_panel=THE_APP)
    ] = None,
    personal: Annotated[bool, typer.Option("--personal", help="Own it yourself.", rich_help_panel=THE_APP)] = False,
    private: Annotated[
        bool, typer.Option("--private", help="Let only its owner install it.", rich_help_panel=THE_APP)
    ] = False,
    notices: Annotated[
        bool, typer.Option("--notices", help="Let the evaluator open issues.", rich_help_panel=THE_APP)
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the secrets of an earlier App.")] = False,
    resume: Annotated[Path | None, typer.Option(help="Store the secrets that a failed run left in this file.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the page on 127.0.0.1. 0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Register the relay's GitHub App in your browser, and store its secrets.

    \b
    Examples:
      crcr setup --stack crcr-staging
      crcr setup --env-file crcr.env --upstream example/framework --url https://relay.example.com
    """
    given = {
        "UPSTREAM_REPO": upstream,
        "PUBLIC_URL": url,
        "ALLOWLIST_URL": allowlist,
        "ADMIN_TEAM": admin_team,
        "GITHUB_SERVER_URL": github_url,
        "GITHUB_API_URL": github_api_url,
    }
    if (stack is None) == (env_file is None):
        fail("say where the secrets go: either --stack NAME, or --env-file FILE for `crcr serve`", status=2)
    if stack and (typed := _typed_settings(context)):
        fail(f"{typed[0]} does not go with --stack, whose parameters say that", status=2)
    if org is not None and (personal or not re.fullmatch("[A-Za-z0-9_-]+", org)):
        fail("--org takes an organisation's login, and does not go with --personal", status=2)
    # Imported here, so that the other commands start quickly.
    import webbrowser

    from crcr_cli.registration.loopback import LoopbackPage
    from crcr_cli.registration.manifest import manifest_for
    from crcr_cli.registration.rescue import read_rescued, store_or_rescue

    with errors_shown(as_json=False):
        destination = _destination(stack, region, env_file, {key: value for key, value in given.items() if value})
        settings = destination.settings
        _check_settings(settings, given)
        if destination.has_app() and not replace:
            fail(f"there is an App's key in {destination.name} already: give --replace to overwrite its secrets")
        destination.check_writable()
        if resume:
            app = read_rescued(resume)
            destination.store(app)
            _remove(resume)
        else:
            account = "" if personal else f"/organizations/{org or settings.upstream_repo.partition('/')[0]}"
            manifest = manifest_for(settings, name=name, notices=notices, public=not private)
            page = LoopbackPage(manifest, f"{settings.server_url}{account}/settings/apps/new", settings.api_url, port)
            say(f"To create the App, open {page.url}")
            if browser:
                webbrowser.open(page.url)
            app = page.wait()
            store_or_rescue(app, destination)
    say(f"The App {app.id} is registered, and its secrets are in {destination.name}.", "bold")
    if not app.webhook_secret:
        warn(f"GitHub made no webhook secret: set one in the App's settings, and as {WEBHOOK_SECRET[0]}")
    say(f"1. Install it on {settings.upstream_repo}, and have each backend do so: {app.html_url}/installations/new")
    say(f"2. {destination.next_step(app)}")
    source = ["--stack", stack, *(["--region", region] if region else [])] if stack else ["--env-file", str(env_file)]
    say(f"3. Open a pull request, and run: crcr smoke {shlex.join(source)}")


def _typed_settings(context: typer.Context) -> list[str]:
    """The options for `crcr serve` that are on the command line, and not just in the environment."""
    sources = ((option, context.get_parameter_source(option.name or "")) for option in context.command.params)
    return [option.opts[0] for option, source in sources if option.envvar and source and source.name == "COMMANDLINE"]


def _destination(stack: str | None, region: str | None, env_file: Path | None, given: dict[str, str]) -> "Destination":
    from crcr_cli.registration.destinations import EnvFileDestination, StackDestination

    if env_file:
        return EnvFileDestination(env_file, given)
    from crcr_cli.deployed_stack import DeployedStack

    return StackDestination(DeployedStack(stack or "", region))


def _check_settings(settings: Settings, given: dict[str, str | None]) -> None:
    """Now, since a mistake that shows later leaves an App to delete."""
    needed = {"UPSTREAM_REPO": "--upstream, as owner/repo", "PUBLIC_URL": "--url, where GitHub reaches the relay"}
    if missing := [f"give {option}" for name, option in needed.items() if not settings.optional(name)]:
        fail(*missing, status=2)
    try:
        settings.check_addresses()
    except SettingError as error:
        # A setting that no option gave is the file's or the stack's.
        fail(str(error), status=2 if given.get(error.setting or "") else 1)


def _remove(rescue_file: Path) -> None:
    try:
        rescue_file.unlink()
    except OSError as error:
        warn(f"delete {rescue_file}, which holds the secrets and could not be removed: {error.strerror}")
