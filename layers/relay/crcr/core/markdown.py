"""Markdown in which other people's text cannot become a link, a mention or markup."""

import re
from urllib.parse import quote

from crcr.core.text import one_line, printable


def code(text: str) -> str:
    text = one_line(text).strip() or "-"
    ticks = _backticks_beyond(text, at_least=1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def block(text: str) -> str:
    text = printable(text)
    fence = _backticks_beyond(text, at_least=3)
    return f"{fence}text\n{text}\n{fence}"


def link(label: str, url: str) -> str:
    """`label` must be the relay's own text."""
    return f"[{label}]({quote(url, safe=':/?#@!$&*+,;=%')})"


def _backticks_beyond(text: str, at_least: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(at_least, longest + 1)
