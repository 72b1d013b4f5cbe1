"""Settings from the environment. Each is checked when first used, so a function needs only its own."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from crcr.core.errors import SettingError
from crcr.core.repo_names import REPO_PATTERN
from crcr.core.text import quoted

GITHUB_COM = "https://github.com"
WEBHOOK_SECRET = "GITHUB_APP_SECRET", "the GitHub App's webhook secret"
CLIENT_SECRET = "GITHUB_APP_CLIENT_SECRET", "a client secret of the GitHub App, for signing in"
HUD_KEY = "HUD_BOT_KEY", "the key that PyTorch's HUD takes results with"
PRIVATE_KEY = "GITHUB_APP_PRIVATE_KEY", "the GitHub App's private key, as PEM text"


# Gives the present value of one of those.
Secrets = Callable[[str, str], str]


class BlobUrl(Struct, frozen=True):
    """A file on GitHub. The URL does not say where the ref ends and the path begins."""

    url: str
    repo: str
    ref_and_path: str

    def __str__(self) -> str:
        return self.url

    @property
    def splits(self) -> list[tuple[str, str]]:
        """Each ref and path that it could mean, the shortest ref first."""
        parts = self.ref_and_path.split("/")
        return [("/".join(parts[:at]), "/".join(parts[at:])) for at in range(1, len(parts))]


class Settings:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = dict(environ)

    def optional(self, name: str) -> str | None:
        return self._environ.get(name, "").strip() or None

    def required(self, name: str, meaning: str) -> str:
        if (value := self.optional(name)) is None:
            raise SettingError(f"{name} is not set: it is {meaning}", name)
        return value

    @cached_property
    def upstream_repo(self) -> str:
        return self._matching("UPSTREAM_REPO", REPO_PATTERN, "the upstream project, as owner/repo")

    @cached_property
    def app_id(self) -> str:
        return self._matching("GITHUB_APP_ID", r"[0-9]+|Iv[0-9A-Za-z.]+", "the GitHub App's id or client id")

    @cached_property
    def server_url(self) -> str:
        return self.url("GITHUB_SERVER_URL", GITHUB_COM)

    @cached_property
    def api_url(self) -> str:
        on_github_com = self.server_url == GITHUB_COM
        return self.url("GITHUB_API_URL", "https://api.github.com" if on_github_com else f"{self.server_url}/api/v3")

    @cached_property
    def public_url(self) -> str | None:
        return self.url("PUBLIC_URL", "") if self.optional("PUBLIC_URL") else None

    @cached_property
    def hud_url(self) -> str | None:
        return self.url("HUD_API_URL", "") if self.optional("HUD_API_URL") else None

    @cached_property
    def oidc_audience(self) -> str:
        return self.optional("OIDC_AUDIENCE") or "pytorch-cross-repo-ci-relay"

    @cached_property
    def allowlist_source(self) -> BlobUrl | Path:
        return self._source("ALLOWLIST_URL")

    @property
    def allowlist_repo(self) -> str:
        """Where the evaluator opens its issues and pull requests."""
        source = self.allowlist_source
        return source.repo if isinstance(source, BlobUrl) else self.upstream_repo

    @cached_property
    def policy_source(self) -> BlobUrl | Path | None:
        return self._source("POLICY_URL") if self.optional("POLICY_URL") else None

    @cached_property
    def providers_source(self) -> BlobUrl | Path | None:
        return self._source("CI_PROVIDERS_URL") if self.optional("CI_PROVIDERS_URL") else None

    @cached_property
    def admin_team(self) -> str | None:
        """As `organization/slug`. It is the upstream's, since that installation's token must be able to see it."""
        if not self.optional("ADMIN_TEAM"):
            return None
        owner = self.upstream_repo.partition("/")[0]
        pattern = rf"@?(?i:{re.escape(owner)}/)?[A-Za-z0-9][A-Za-z0-9_.-]*"
        team = self._matching("ADMIN_TEAM", pattern, f"a team of the upstream's organization, as {owner}/<slug>")
        return f"{owner}/{team.removeprefix('@').rpartition('/')[2]}"

    def blob_at(self, url: str) -> BlobUrl | None:
        servers = f"(?:{re.escape(GITHUB_COM)}|{re.escape(self.server_url)})"
        match = re.fullmatch(rf"({servers}/({REPO_PATTERN})/blob/([^/?#]+/[^?#]+))(?:[?#].*)?", url)
        return BlobUrl(match[1], match[2], unquote(match[3])) if match else None

    def check_addresses(self) -> None:
        """Raises SettingError now, for a command that would otherwise stop halfway."""
        _ = self.upstream_repo, self.public_url, self.admin_team, self.api_url
        _ = self.optional("ALLOWLIST_URL") and self.allowlist_source

    def _source(self, name: str) -> BlobUrl | Path:
        meaning = f"{self.server_url}/<owner>/<repo>/blob/<ref>/<path>, or a file's path for `crcr serve`"
        value = self.required(name, meaning)
        if "://" not in value:
            return Path(value).expanduser()
        if (blob := self.blob_at(value)) is None:
            raise SettingError(f"{name} must be {meaning}", name)
        return blob

    def _matching(self, name: str, pattern: str, meaning: str) -> str:
        if not re.fullmatch(pattern, value := self.required(name, meaning)):
            raise SettingError(f"{name} must be {meaning}, not {quoted(value)}", name)
        return value

    def url(self, name: str, default: str) -> str:
        url = (self.optional(name) or default).rstrip("/")
        if not is_safe_url(url):
            raise SettingError(f"{name} must be an https URL; plain http is for loopback only", name)
        return url


def is_safe_url(url: str) -> bool:
    """Whether a credential may be sent there."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.username or parts.port == 0:
            return False
        if parts.scheme == "http":
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https"
