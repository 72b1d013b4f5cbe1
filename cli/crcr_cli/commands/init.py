"""`crcr init`"""

import re
import textwrap
from pathlib import Path
from typing import Annotated, Literal

import typer

from crcr.core.errors import ConfigError
from crcr.core.level import Level
from crcr_cli.arguments import Mistake, relay_address, repo_named
from crcr_cli.commands.common import Url, errors_shown
from crcr_cli.scaffold import clone
from crcr_cli.scaffold.entry import allowlist_entry
from crcr_cli.scaffold.files import ACTIONS_PATH, WORKFLOW_PATH, Workflow, action_files, workflow_file
from crcr_cli.terminal import fail, say, warn

HOSTED_RUNNER = "ubuntu-latest"
PYTEST = """\
python3 -m pytest --version || python3 -m pip install pytest
# The plugin fails the run unless the tests import the upstream from its checkout, and not an installed release.
plugin="$PWD/.github/actions/crcr-checkout/pytest_plugin"
export PYTHONPATH="$plugin:$UPSTREAM_DIR/src:$UPSTREAM_DIR${PYTHONPATH:+:$PYTHONPATH}"
python3 -m pytest -p crcr_upstream --junitxml="$JUNIT_DIR/pytest.xml"\
"""


def init(
    repo: Annotated[
        str | None, typer.Argument(help="The backend, as owner/repo. By default, the git remote.", show_default=False)
    ] = None,
    url: Url = None,
    upstream: Annotated[
        str | None, typer.Option(help="Test only this owner/repo. By default, the one that the relay names.")
    ] = None,
    test_command: Annotated[
        str | None,
        typer.Option(
            help="Bash that tests against $UPSTREAM_DIR, and puts JUnit XML in $JUNIT_DIR. By default, pytest."
        ),
    ] = None,
    runner: Annotated[
        list[str] | None, typer.Option(help="Labels of the runner for the tests.", show_default=HOSTED_RUNNER)
    ] = None,
    report_runner: Annotated[
        list[str] | None, typer.Option(help="Labels of the runner for the reports.", show_default=HOSTED_RUNNER)
    ] = None,
    oncalls: Annotated[
        list[str] | None, typer.Option("--oncalls", "--oncall", help="GitHub users to ask about failures.")
    ] = None,
    proposed: Annotated[
        Literal["L1", "L2", "L3", "L4"], typer.Option("--level", help="The level to propose.", case_sensitive=False)
    ] = "L1",
    device: Annotated[str | None, typer.Option(help="At L3, the device in ciflow/crcr/<device>.")] = None,
    audience: Annotated[str | None, typer.Option(help="The relay's OIDC audience, if it has its own.")] = None,
    directory: Annotated[
        Path | None,
        typer.Option(help="Where to write. By default, the top of this clone.", exists=True, file_okay=False),
    ] = None,
    actions_only: Annotated[bool, typer.Option("--actions-only", help="Write the actions, and no workflow.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that differ.")] = False,
) -> None:
    """Set up a backend's repo: write its workflow, and print its entry for the allowlist.

    \b
    Example:
      crcr init --url https://relay.example.com --oncalls ana,bo --runner self-hosted,npu
    """
    top = directory or clone.top_of(Path.cwd())
    if top is None:
        fail("this is not a git clone: run it in the backend's, or give --directory")
    if actions_only:
        _write(top, action_files(), force)
        say(f"The actions are in {top / ACTIONS_PATH}.", style="green")
        return
    if not (repo := repo or clone.repo_of(top)):
        fail("the git remote names no repo on GitHub: give it, as in `crcr init owner/repo`")
    with errors_shown(as_json=False):
        repo, upstream = repo_named(repo), repo_named(upstream) if upstream else None
        if upstream and upstream.lower() == repo.lower():
            raise Mistake(f"{repo} is the upstream: run this in a clone of the backend")
        workflow = Workflow(
            url=_relay_address(url),
            upstream=upstream,
            audience=_literal("--audience", audience) if audience else None,
            runner=_labels("--runner", runner),
            report_runner=_labels("--report-runner", report_runner),
            test_command=_literal("--test-command", PYTEST if test_command is None else test_command),
        )
        entry = _entry(repo, Level(proposed), oncalls or [], device)
    _write(top, workflow_file(workflow) | action_files(), force)
    if report_runner and workflow.shares_runners:
        warn("the tests and the reports share runners: unless each job gets a fresh machine, tests can forge reports")
    say(f"Wrote {top / WORKFLOW_PATH}, and its two actions in {ACTIONS_PATH}.", style="green")
    _say_next_steps(repo, Level(proposed), entry, workflow, runs_default=test_command is None)


def _relay_address(url: str | None) -> str:
    if not url:
        raise Mistake(
            "set CRCR_URL, or give --url: it is the relay's address, which the upstream's maintainers can tell you"
        )
    url = relay_address(_literal("--url", url))
    if not re.fullmatch(r"[!-~]+", url) or re.search("[?#]", url):
        raise Mistake("--url or CRCR_URL must be a plain address, with no query")
    # People paste the dashboard's address, or the callback's.
    return re.sub(r"(?<!/)/(crcr|github/callback)$", "", url)


def _literal(option: str, text: str) -> str:
    """Text that means in the workflow what it meant on the command line."""
    text = textwrap.dedent(text.replace("\r\n", "\n")).strip()
    if not text:
        raise Mistake(f"{option} is empty")
    if "${{" in text:
        raise Mistake(
            f"{option} holds ${{{{ }}}}, which GitHub would fill in before any quoting; use a variable instead"
        )
    if not re.sub("[\n\t]", "", text).isprintable():
        raise Mistake(f"{option} holds a character that cannot be printed")
    return text


def _labels(option: str, given: list[str] | None) -> list[str]:
    return [_literal(option, label) for labels in given or [HOSTED_RUNNER] for label in labels.split(",")]


def _entry(repo: str, level: Level, oncalls: list[str], device: str | None) -> str:
    if device and level is not Level.L3:
        raise Mistake("--device goes with --level L3")
    people = [name.removeprefix("@") for name in " ".join(oncalls).replace(",", " ").split()]
    try:
        return allowlist_entry(repo, level, people, device)
    except ConfigError as error:
        raise Mistake(f"the allowlist would refuse this entry: {error.cause}") from None


def _write(top: Path, files: dict[Path, bytes], force: bool) -> None:
    """Nothing is written if anything is in the way."""
    try:
        differing = [path for path in files if (top / path).exists() and (top / path).read_bytes() != files[path]]
        if differing and not force:
            fail(*(f"{top / path} exists and differs; --force overwrites it" for path in differing))
        for path, content in files.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(content)
    except OSError as error:
        fail(f"cannot write {error.filename}: {error.strerror}")


def _say_next_steps(repo: str, level: Level, entry: str, workflow: Workflow, runs_default: bool) -> None:
    say("\nNext:")
    commit = 'Put your build in the step "Build and test", and commit' if runs_default else "Commit"
    say(f"1. {commit} .github to the default branch of {repo}.")
    say(f"2. Install the relay's GitHub App on {repo}. The upstream's maintainers have its address.")
    say(f"3. Propose this entry for the allowlist of {workflow.upstream or 'the upstream'}:\n")
    say(textwrap.indent(entry, "     "))
    say(f"\n4. Once it is merged, check each link: crcr doctor {repo} --url {workflow.url}")
    say(f"\nResults will be at {workflow.url}/crcr/{repo}")
    if level is Level.L1:
        say("At L1 only the upstream's maintainers can see them. From L2 they are public.")
