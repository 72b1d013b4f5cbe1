"""The `crcr` command."""

from typing import Annotated

import typer

from crcr import __version__
from crcr_cli.commands import allowlist, demo, serve

app = typer.Typer(
    help="A cross-repository CI relay: upstream pull requests reach every backend, and results come back as checks.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would show secrets.
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(serve.serve)
app.add_typer(allowlist.app, name="allowlist")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"crcr {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass
