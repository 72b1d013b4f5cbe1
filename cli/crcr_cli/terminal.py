"""Output for people. Rich's markup is off, so other people's text stays text."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer
from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from crcr.core.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

# A pipe has no width, and wrapped cells would defeat grep.
_PIPE_WIDTH = 240


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def say(text: str = "", style: str | None = None) -> None:
    _console().print(printable(text), style=style, soft_wrap=True)


def note(text: str) -> None:
    """On standard error, which leaves standard output to the result."""
    _console(stderr=True).print(printable(text), style="dim", soft_wrap=True)


def warn(text: str) -> None:
    _console(stderr=True).print(f"warning: {printable(text)}", style="yellow", soft_wrap=True)


def fail(*problems: str, status: int = 1) -> NoReturn:
    for problem in problems:
        _console(stderr=True).print(f"error: {printable(problem)}", style="red", soft_wrap=True)
    raise typer.Exit(status)


def show_table(columns: Iterable[str], rows: Iterable[Iterable[str | Text]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else printable(cell) for cell in row))
    _console().print(table)


def show_markdown(text: str) -> None:
    # Imported here, since it brings a syntax highlighter that most commands never need.
    from rich.markdown import Markdown

    console = _console()
    console.print(Panel(Markdown(printable(text), code_theme="ansi_dark"), width=min(console.width, 100)))


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """On standard error: a line that changes in place on a terminal, and a line for each change in a log."""
    console = _console(stderr=True)
    if console.is_terminal:
        with console.status("") as status:
            yield lambda text: status.update(Text(printable(text)))
        return
    last = ""

    def show(text: str) -> None:
        nonlocal last
        if text != last:
            console.print(printable(last := text), soft_wrap=True)

    yield show


def progress_bar() -> "Progress":
    """On standard error, and only on a terminal."""
    from rich.progress import Progress

    console = _console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
