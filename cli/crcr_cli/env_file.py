"""Files of settings, in the dotenv format."""

import io
import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from crcr.core.errors import SettingError
from crcr.core.settings import CLIENT_SECRET, PRIVATE_KEY, WEBHOOK_SECRET
from crcr_cli.terminal import warn
from crcr_cli.whole_file import written_whole

SECRET_NAMES = (WEBHOOK_SECRET[0], CLIENT_SECRET[0], PRIVATE_KEY[0])
_TWO_SECRETS = rf'{WEBHOOK_SECRET[0]}="old-secret\nnew-secret"'


def environment_with(path: Path | None) -> dict[str, str]:
    """The process's environment, over the file's settings."""
    if path is None:
        return dict(os.environ)
    in_file = read_env_file(path)
    if in_file.keys() & SECRET_NAMES and path.stat().st_mode & stat.S_IROTH:
        warn(f"{path} holds secrets, and every user can read it: run `chmod 600` on it")
    for name, value in in_file.items():
        if os.environ.get(name, value) != value:
            warn(f"{name} is set in the environment, which wins over {path}")
    return in_file | dict(os.environ)


def read_env_file(path: Path) -> dict[str, str]:
    """`$` has no meaning, since a secret may hold one."""
    return {line.key: line.value for line in _lines(path) if line.key and line.value is not None}


def update_env_file(path: Path, values: Mapping[str, str]) -> None:
    """Keeps the file's other lines, and leaves it with mode 0600."""
    kept = "".join(line.original.string for line in _lines(path) if line.key not in values) if path.exists() else ""
    # In double quotes dotenv reads JSON's escapes, which keep a key on one line.
    added = "".join(f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items())
    try:
        with written_whole(path) as draft:
            draft.write_text(f"{kept.rstrip()}\n{added}".lstrip(), encoding="utf-8")
    except OSError as error:
        raise SettingError(f"cannot write {path}: {error.strerror}") from error


def _lines(path: Path) -> list[Binding]:
    try:
        lines = list(parse_stream(io.StringIO(path.read_text(encoding="utf-8-sig"))))
    except OSError as error:
        raise SettingError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise SettingError(f"cannot read {path}: it is not UTF-8 text") from None
    first_at: dict[str, int] = {}
    for line in lines:
        # The parser counts from the blank lines before it. The text is not repeated, since it may be a secret.
        text = line.original.string
        number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if line.error or (line.key and line.value is None):
            raise SettingError(f"{path}, line {number}: expected NAME=value, with a value of several lines in quotes")
        if line.key and (first := first_at.setdefault(line.key, number)) != number:
            fix = f"give both secrets as one value, {_TWO_SECRETS}" if line.key == WEBHOOK_SECRET[0] else "keep one"
            raise SettingError(f"{path}, line {number}: {line.key} is set on line {first} already; {fix}")
    return lines
