"""`crcr serve`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from crcr_cli.signals import stop_requested
from crcr_cli.terminal import fail


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    data: Annotated[Path, typer.Option(help="The folder for the database.")] = Path("crcr-data"),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    env_file: Annotated[
        Path | None, typer.Option(help="A file of settings, as `crcr setup` writes. The environment wins over it.")
    ] = None,
) -> None:
    """Run the relay on this machine, with its data in SQLite.

    It needs UPSTREAM_REPO, GITHUB_APP_ID, GITHUB_APP_SECRET, GITHUB_APP_PRIVATE_KEY and ALLOWLIST_URL.
    POLICY_URL and ADMIN_TEAM are optional.
    """
    stop = stop_requested()
    # Imported here, so that the other commands start quickly.
    from crcr.core.errors import Unavailable
    from crcr.core.log import logger
    from crcr.core.settings import Settings
    from crcr_cli.embedded.preflight import missing_files, setting_problems
    from crcr_cli.embedded.server import EmbeddedRelay
    from crcr_cli.env_file import environment_with

    try:
        settings = Settings(environment_with(env_file))
    except Unavailable as error:
        fail(str(error))
    if problems := setting_problems(settings):
        fail(*problems)
    try:
        server = EmbeddedRelay(settings, data, host, port)
        if problems := missing_files(server.relay):
            server.stop()
            fail(*problems)
        server.start()
    except Unavailable as error:
        fail(str(error))
    logger.info("Listening", url=server.url, upstream=settings.upstream_repo, data=str(data))
    stop.wait()
    finished = server.stop()
    logger.info("Stopped", work_left_for_next_start=not finished)
    if not finished:
        # Python would wait for the workers' threads.
        os._exit(0)
