"""`crcr policy`"""

from pathlib import Path
from typing import Annotated

import typer

from crcr.config.allowlist_reader import read_allowlist
from crcr.config.policy_reader import policy_schema, read_policy
from crcr.config.typed_yaml import values_of
from crcr_cli.commands.common import AsJson, print_json, read_or_fail
from crcr_cli.terminal import say, warn

app = typer.Typer(help="Work with policy.yml.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="The policy to read.")] = Path("policy.yml"),
    allowlist: Annotated[Path | None, typer.Option(help="Also check that it agrees with this allowlist.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read a policy as the relay would. Exits with 1 on an error.

    \b
    Example:
      crcr policy check policy.yml --allowlist allowlist.yml
    """
    policy = read_or_fail(file, read_policy, as_json)
    warnings = policy.warnings(read_or_fail(allowlist, read_allowlist, as_json)) if allowlist else []
    if as_json:
        print_json({"policy": values_of(policy), "warnings": warnings})
        return
    for warning in warnings:
        warn(f"{file}: {warning}")
    say(f"{file} is valid.", style="green")


@app.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    print_json(policy_schema())
