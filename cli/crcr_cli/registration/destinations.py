"""Where a new App's secrets go, for each way of running the relay."""

import os
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from crcr.core.errors import SettingError
from crcr.core.settings import PRIVATE_KEY, Settings
from crcr_cli.env_file import read_env_file, update_env_file
from crcr_cli.registration.new_app import NewApp

if TYPE_CHECKING:
    from crcr_cli.deployed_stack import DeployedStack

# Several times what an App's secrets take.
_ROOM_BYTES = 16 * 1024


class Destination(Protocol):
    name: str
    settings: Settings

    def has_app(self) -> bool: ...

    def check_writable(self) -> None: ...

    def store(self, app: NewApp) -> None: ...

    def next_step(self, app: NewApp) -> str: ...


class EnvFileDestination:
    def __init__(self, path: Path, given: Mapping[str, str]) -> None:
        """`given` are settings to write along with the App's."""
        try:
            in_file = read_env_file(path) if path.is_file() else {}
            if path.exists() and not path.is_file():
                raise SettingError(f"cannot write {path}: it is not a file")
        except OSError as error:
            raise SettingError(f"cannot write {path}: {error.strerror}") from error
        self._path = path
        self._given = dict(given)
        self.name = str(path)
        self.settings = Settings(in_file | self._given)

    def has_app(self) -> bool:
        return self.settings.optional(PRIVATE_KEY[0]) is not None

    def check_writable(self) -> None:
        try:
            with tempfile.TemporaryFile(dir=self._path.resolve().parent) as trial:
                trial.write(bytes(_ROOM_BYTES))
                trial.flush()
                os.fsync(trial.fileno())
        except OSError as error:
            raise SettingError(f"cannot write {self._path}: {error.strerror}") from error

    def store(self, app: NewApp) -> None:
        ids = {"GITHUB_APP_ID": str(app.id), "GITHUB_APP_CLIENT_ID": app.client_id}
        update_env_file(self._path, self._given | ids | app.secrets())

    def next_step(self, app: NewApp) -> str:
        first = "" if self.settings.optional("ALLOWLIST_URL") else f"Add ALLOWLIST_URL to {self._path}. "
        return f"{first}Start the relay: crcr serve --env-file {shlex.quote(str(self._path))}"


class StackDestination:
    def __init__(self, stack: "DeployedStack") -> None:
        self._stack = stack
        self.name = f"the secrets of the stack {stack.name}"
        self.settings = Settings(stack.settings)

    def has_app(self) -> bool:
        return bool(self._stack.secret(PRIVATE_KEY[0]))

    def check_writable(self) -> None:
        self._stack.try_writing_secrets()

    def store(self, app: NewApp) -> None:
        for setting, value in app.secrets().items():
            self._stack.put_secret(setting, value)

    def next_step(self, app: NewApp) -> str:
        parameters = f'"GitHubAppId={app.id}", "GitHubClientId={app.client_id}",'
        return f"Add these to parameter_overrides in samconfig.toml, and deploy again: {parameters}"
