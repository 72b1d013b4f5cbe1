"""A configuration file on this machine's disk."""

import hashlib
from pathlib import Path

from crcr.config.sources import File
from crcr.core.errors import Unavailable
from crcr.core.limits import CONFIG_BYTES
from crcr.history.model import Act


class LocalFile:
    poll_seconds = 0.0

    def __init__(self, path: Path) -> None:
        self._path = path
        # The name shows in public errors, and the folders are nobody's business.
        self.name = path.name

    def read(self) -> bytes:
        """Stops one byte past the limit, which is enough for the reader to refuse it."""
        try:
            with self._path.open("rb") as file:
                return file.read(CONFIG_BYTES + 1)
        except OSError as error:
            raise Unavailable(error.strerror or type(error).__name__) from error

    def fetch(self, known_revision: str | None) -> File | None:
        content = self.read()
        revision = hashlib.sha256(content).hexdigest()
        return None if revision == known_revision else File(content, revision)

    def last_edit(self, now: float) -> Act:
        return Act("unknown", now, f"{self.name} changed on the relay's disk")
