"""Finds every missing or wrong setting before the server starts."""

from collections.abc import Callable
from pathlib import Path

from crcr.adapters.github.app_key import load_key
from crcr.domain.errors import SettingError
from crcr.settings import CLIENT_SECRET, PRIVATE_KEY, WEBHOOK_SECRET, Settings
from crcr.wiring import Relay

# Today's PyTorch relay reads these. Someone who moves over should learn that they have no effect.
UNUSED_SETTINGS = ("CI_PROVIDERS_URL", "BUILDKITE_OIDC_ISSUER", "HUD_API_URL", "HUD_BOT_KEY")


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
        lambda: settings.oidc_issuer,
    ]
    problems = []
    for check in checks:
        try:
            check()
        except SettingError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def unused_settings(settings: Settings) -> list[str]:
    return [name for name in UNUSED_SETTINGS if settings.optional(name)]


def missing_files(relay: Relay) -> list[str]:
    """A file that was loaded before may be missing now, since its last good copy is in the data."""
    good = relay.configurations.get(relay.configurations.KEY)
    sources = {"allowlist": relay.settings.allowlist_source, "policy": relay.settings.policy_source}
    return [
        f"{name.upper()}_URL is neither a URL nor a file: {source}"
        for name, source in sources.items()
        if isinstance(source, Path) and not source.is_file() and not (good and name in good.loaded_at)
    ]
