"""The folder that holds a server's data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crcr.core.errors import Unavailable

DATABASE_NAME = "crcr.sqlite3"


@contextmanager
def folder_locked(data: Path) -> Iterator[None]:
    """Makes the folder if it is new. The lock ends with the process, however that ends."""
    lock = FileLock(data / "crcr.lock", thread_local=False)
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise Unavailable(f"another `crcr serve` is using {data}") from error
    except OSError as error:
        raise Unavailable(f"cannot use {data} for the data: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
