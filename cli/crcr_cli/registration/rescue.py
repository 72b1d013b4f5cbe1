"""Keeping a new App's secrets when their destination fails, since GitHub will not show them again."""

import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from crcr.core.errors import RelayError, Unavailable
from crcr_cli.registration.destinations import Destination
from crcr_cli.registration.new_app import NewApp
from crcr_cli.terminal import warn
from crcr_cli.whole_file import written_whole

RETRY_SECONDS = 2


def store_or_rescue(app: NewApp, destination: Destination) -> None:
    """Raises Unavailable once the secrets are in a rescue file. While nothing takes them, it keeps trying."""
    has_warned = False
    while True:
        try:
            destination.store(app)
            return
        except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
            # The text of an unforeseen error could hold a secret.
            cause = str(error) if isinstance(error, RelayError) else f"storing failed ({type(error).__name__})"
        if file := _rescue(app):
            raise Unavailable(
                f"{cause}. The App's secrets are safe in {file}. Fix the cause, then repeat the command with "
                f"--resume {file}"
            )
        if not has_warned:
            warn(f"{cause}, and no rescue file can be written either. Trying until one works; Ctrl-C loses the secrets")
            has_warned = True
        time.sleep(RETRY_SECONDS)


def read_rescued(file: Path) -> NewApp:
    try:
        return msgspec.json.decode(file.read_bytes(), type=NewApp)
    except OSError as error:
        raise Unavailable(f"cannot read {file}: {error.strerror}") from error
    except msgspec.DecodeError as error:
        raise Unavailable(f"{file} is not a file that `crcr setup` left: {error}") from None


def _rescue(app: NewApp) -> Path | None:
    # Not the working folder, which is likely a clone.
    for folder in Path.home, tempfile.gettempdir:
        with suppress(OSError, RuntimeError):
            file = Path(folder(), f"crcr-app-{app.id}-{secrets.token_hex(4)}.json")
            with written_whole(file) as draft:
                draft.write_bytes(msgspec.json.encode(app))
            return file
    return None
