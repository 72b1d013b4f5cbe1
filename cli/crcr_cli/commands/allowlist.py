"""`crcr allowlist check`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from crcr.adapters.local_file import LocalFile
from crcr.domain.allowlist_reader import read_allowlist
from crcr.domain.errors import ConfigError, Unavailable
from crcr.domain.rows import backend_row
from crcr_cli.terminal import fail, say, show_table, warn

app = typer.Typer(help="Work with allowlist.yml.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="The allowlist to read.")] = Path("allowlist.yml"),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Read an allowlist as the relay would. Exits with 1 on an error."""
    try:
        allowlist = read_allowlist(LocalFile(file).read())
    except (ConfigError, Unavailable) as error:
        if as_json:
            line = error.line if isinstance(error, ConfigError) else None
            typer.echo(json.dumps({"error": str(error), "line": line}))
        fail(f"{file}: {error}")
    if as_json:
        repos = [backend_row(backend) for backend in allowlist.backends]
        typer.echo(json.dumps({"repos": repos, "warnings": allowlist.warnings}, indent=2))
        return
    if allowlist.backends:
        show_table(
            ["Repo", "Level", "Label", "On-calls", "Events"],
            (
                [
                    backend.repo,
                    backend.level,
                    backend.label or "",
                    ", ".join(backend.oncalls),
                    ", ".join(backend.events),
                ]
                for backend in allowlist.backends
            ),
        )
    for warning in allowlist.warnings:
        warn(f"{file}: {warning}")
    count = len(allowlist.backends)
    say(f"{file} is valid: {count} {'repo' if count == 1 else 'repos'}.", style="green")
