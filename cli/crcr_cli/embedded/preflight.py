"""Finds every missing or wrong setting before the server starts."""

from collections.abc import Callable

from crcr.adapters.github.app_key import load_key
from crcr.domain.errors import SettingError
from crcr.settings import Settings
from crcr.wiring import PRIVATE_KEY, WEBHOOK_SECRET

# Today's PyTorch relay reads these. Someone who moves over should learn that they have no effect.
UNUSED_SETTINGS = (
    "POLICY_URL",
    "CI_PROVIDERS_URL",
    "BUILDKITE_OIDC_ISSUER",
    "HUD_API_URL",
    "HUD_BOT_KEY",
    "ADMIN_TEAM",
)


def setting_problems(settings: Settings) -> list[str]:
    checks: list[Callable[[], object]] = [
        lambda: settings.upstream_repo,
        lambda: settings.app_id,
        lambda: settings.required(*WEBHOOK_SECRET),
        lambda: load_key(settings.required(*PRIVATE_KEY)),
        lambda: settings.allowlist_source,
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
