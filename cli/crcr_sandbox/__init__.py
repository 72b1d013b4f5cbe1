"""A stateful stand-in for GitHub on loopback, which the demo and the tests share."""

import secrets
import time
from collections.abc import Callable

from crcr_cli.http_server import HttpServer
from crcr_sandbox.api import Api
from crcr_sandbox.backends import Backend
from crcr_sandbox.issuer import Issuer
from crcr_sandbox.keys import private_pem
from crcr_sandbox.upstream import Upstream
from crcr_sandbox.wire import Wire
from crcr_sandbox.world import APP_ID, CLIENT_ID, Edit, World

ALLOWLIST_PATH = ".github/allowlist.yml"
POLICY_PATH = ".github/policy.yml"
PROVIDERS_PATH = ".github/ci_providers.yml"


class Sandbox:
    def __init__(self, upstream: str, clock: Callable[[], float] = time.time, threads: int = 16) -> None:
        self._server = HttpServer("127.0.0.1", 0)
        self.url = self._server.url
        self.world = World(self.url, clock)
        self.issuer = Issuer(f"{self.url}/oidc", clock)
        self.buildkite = Issuer(f"{self.url}/buildkite", clock, "buildkite")
        self.api = Api(self.world, self.issuer, self.buildkite)
        self.wire = Wire()
        self.upstream = Upstream(self.world, self.wire, upstream)
        # A clock that jumps must not look like an idle connection.
        self._server.start(self.api, threads, idle_seconds=10**9)

    def backend(self, name: str) -> Backend:
        """A downstream repo, with the App installed."""
        return Backend(self.world, self.wire, self.issuer, name)

    def publish_allowlist(self, content: bytes, by: str = "contributor", message: str = "Edit the allowlist") -> None:
        self.upstream.repo.edits[ALLOWLIST_PATH] = Edit(by, message)
        self.upstream.repo.files["main", ALLOWLIST_PATH] = content

    def publish_policy(self, content: bytes) -> str:
        """Returns its address, for POLICY_URL."""
        return self._publish(POLICY_PATH, content)

    def publish_providers(self, content: bytes) -> str:
        """Returns its address, for CI_PROVIDERS_URL."""
        return self._publish(PROVIDERS_PATH, content)

    def _publish(self, path: str, content: bytes) -> str:
        self.upstream.repo.files["main", path] = content
        return f"https://github.com/{self.upstream.repo.name}/blob/main/{path}"

    def sign_in(self, login: str, role: str = "read") -> str:
        """Gives a person a role on the upstream repo, and returns a token of theirs."""
        token = f"ghu_{secrets.token_urlsafe(27)}"
        self.world.user_tokens[token] = login
        self.upstream.repo.roles[login] = role
        return token

    def settings(self) -> dict[str, str]:
        """The environment of a relay that works against this sandbox."""
        return {
            "UPSTREAM_REPO": self.upstream.repo.name,
            "GITHUB_APP_ID": str(APP_ID),
            "GITHUB_APP_SECRET": self.world.webhook_secret,
            "GITHUB_APP_PRIVATE_KEY": private_pem(self.world.app_key),
            "ALLOWLIST_URL": f"https://github.com/{self.upstream.repo.name}/blob/main/{ALLOWLIST_PATH}",
            "GITHUB_API_URL": self.url,
            "GITHUB_OIDC_ISSUER": self.issuer.url,
            "BUILDKITE_OIDC_ISSUER": self.buildkite.url,
        }

    def hud_settings(self) -> dict[str, str]:
        """What a relay needs besides, to forward results."""
        return {"HUD_API_URL": f"{self.url}/hud", "HUD_BOT_KEY": self.world.hud_key}

    def sign_in_settings(self) -> dict[str, str]:
        """What a relay needs besides, for its admin page."""
        secret = self.world.client_secret
        return {"GITHUB_SERVER_URL": self.url, "GITHUB_APP_CLIENT_ID": CLIENT_ID, "GITHUB_APP_CLIENT_SECRET": secret}

    def close(self) -> None:
        self._server.stop(grace=1)
