"""Copies of the database: taking one while the server runs, and putting one back."""

import hashlib
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from crcr.core.errors import Unavailable
from crcr.storage.tables import TableName
from crcr_cli.embedded.folder import DATABASE_NAME, folder_locked
from crcr_cli.embedded.sqlite import check_format
from crcr_cli.whole_file import written_whole

# A table that only backups have. SQLite's own check sees a damaged structure, but not a damaged value.
_SEAL = "backup_seal"


class Contents(NamedTuple):
    items: int
    digest: str
    taken_at: float | None  # None for a plain copy of the database


def create_backup(data: Path, file: Path) -> Contents:
    database = data / DATABASE_NAME
    try:
        if not database.is_file():
            raise Unavailable(f"{data} has no {DATABASE_NAME}: give --data the folder that `crcr serve` uses")
        if file.exists():
            raise Unavailable(f"{file} exists already, and a backup overwrites nothing")
        if not file.parent.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        taken_at = time.time()
        with _reading(database) as source, written_whole(file) as draft, _copy(source, draft) as copy:
            contents = _verified(copy, database)._replace(taken_at=taken_at)
            copy.execute(f"CREATE TABLE {_SEAL} AS SELECT ? AS digest, ? AS taken_at", [contents.digest, taken_at])
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(f"cannot back {database} up to {file}: {_cause(error)}") from error
    return contents


def restore_backup(file: Path, data: Path, *, replace: bool) -> tuple[Contents, Path | None]:
    """Also returns the folder to which the data that was there has been moved."""
    database, set_aside = data / DATABASE_NAME, None
    try:
        if not file.is_file():
            raise Unavailable(f"there is no file {file}")
        with _reading(file) as source:
            contents = _verified(source, file)
            with folder_locked(data):
                # A log that was left beside the restored file would be played into it.
                present = [path for end in ("", "-wal", "-shm") if (path := Path(f"{database}{end}")).exists()]
                if present and not replace:
                    raise Unavailable(f"{data} holds data already: give --replace to set that aside")
                with written_whole(database) as draft:
                    with _copy(source, draft) as copy:
                        copy.execute(f"DROP TABLE IF EXISTS {_SEAL}")
                    set_aside = _set_aside(present, data) if present else None
    except (OSError, sqlite3.Error) as error:
        moved = f"; the data that was there is in {set_aside}" if set_aside else ""
        raise Unavailable(f"cannot restore {file} to {data}: {_cause(error)}{moved}") from error
    return contents, set_aside


def _reading(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


@contextmanager
def _copy(source: sqlite3.Connection, draft: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        # A draft that fails is thrown away, so it needs no journal.
        copy.execute("PRAGMA journal_mode = OFF")
        # In one step, which reads one snapshot and holds no writer up.
        source.backup(copy)
        # The copy took the source's mode, in which a database is more than one file.
        copy.execute("PRAGMA journal_mode = DELETE")
        yield copy


def _verified(connection: sqlite3.Connection, path: Path) -> Contents:
    digest, items = hashlib.sha256(), 0
    try:
        check_format(connection, path)
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise Unavailable(f"{path} is damaged: {' '.join(verdict.split())}")
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if missing := [name for name in TableName if name not in tables]:
            raise Unavailable(f"{path} is not crcr's data: it has no table {missing[0]}")
        for name in sorted(tables - {_SEAL}):
            for row in connection.execute(f'SELECT * FROM "{name}" ORDER BY rowid'):
                digest.update(ascii(row).encode())
                items += 1
        seal = connection.execute(f"SELECT digest, taken_at FROM {_SEAL}").fetchone() if _SEAL in tables else None
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")):
            raise
        raise Unavailable(f"{path} is damaged, or not a database: {error}") from error
    if seal and seal[0] != digest.hexdigest():
        raise Unavailable(f"{path} is damaged: its items do not match the checksum that was taken with them")
    return Contents(items, digest.hexdigest(), seal[1] if seal else None)


def _set_aside(files: list[Path], data: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%dT%H%M%SZ-", time.gmtime()), dir=data))
    for file in files:
        file.rename(folder / file.name)
    return folder


def _cause(error: OSError | sqlite3.Error) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
