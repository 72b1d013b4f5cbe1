"""Finds every missing or wrong setting before the server starts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from crcr.app.wiring import Relay
from crcr.config.model import FILES
from crcr.config.store import Configurations
from crcr.core.errors import SettingError
from crcr.core.settings import CLIENT_SECRET, HUD_KEY, PRIVATE_KEY, WEBHOOK_SECRET, Settings
from crcr.github.app_key import load_key
from crcr.providers.registry import PROVIDERS


def setting_problems(settings: Settings) -> list[str]:
    checks: list[Callable[[], object]] = [
        lambda: settings.upstream_repo,
        lambda: settings.app_id,
        lambda: settings.required(*WEBHOOK_SECRET),
        lambda: load_key(settings.required(*PRIVATE_KEY)),
        lambda: settings.allowlist_source,
        lambda: settings.policy_source,
        lambda: settings.admin_team,
        lambda: settings.optional("GITHUB_APP_CLIENT_ID") and settings.required(*CLIENT_SECRET),
        lambda: settings.public_url,
        lambda: settings.server_url,
        lambda: settings.api_url,
        *(partial(provider.issuer, settings) for provider in PROVIDERS.values()),
        lambda: settings.providers_source,
        lambda: settings.hud_url and settings.required(*HUD_KEY),
    ]
    problems = []
    for check in checks:
        try:
            check()
        except SettingError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def missing_files(relay: Relay) -> list[str]:
    """A file that was loaded before may be missing now, since its last good copy is in the data."""
    good = relay[Configurations].get(Configurations.KEY)
    settings = relay.settings
    sources = dict(
        zip(FILES, (settings.allowlist_source, settings.policy_source, settings.providers_source), strict=True)
    )
    return [
        f"{name.upper()}_URL is neither a URL nor a file: {source}"
        for name, source in sources.items()
        if isinstance(source, Path) and not source.is_file() and not (good and name in good.loaded_at)
    ]
