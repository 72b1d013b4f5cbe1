"""One request to the sandbox, its authentication, and its answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from werkzeug.routing import Map, Rule

from crcr_sandbox.world import APP_ID, Repo, Token, World


@dataclass
class Answer(Exception):
    """Returned by a route, or raised to refuse."""

    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Answer:
    return Answer(status, {"message": message, "documentation_url": "https://docs.github.com/rest"}, headers or {})


@dataclass
class Exchange:
    world: World = field(repr=False)
    at: float
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    body: Any = field(repr=False)
    answer: Answer | None = field(default=None, repr=False)
    injected: bool = False

    @property
    def line(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def credential(self) -> str:
        return self.headers.get("authorization", "").partition(" ")[2]

    def as_app(self) -> None:
        now = self.world.clock()
        keys = self.world.app_key, *self.world.other_app_keys
        claims = next(filter(None, map(self._claims_under, keys)), None)
        if claims is None:
            raise refusal(401, "A JSON web token could not be decoded")
        if not claims["iat"] <= now < claims["exp"] <= now + 600:
            raise refusal(401, "The token's iat or exp is out of range")

    def _claims_under(self, key: RSAPrivateKey) -> dict[str, Any] | None:
        try:
            return jwt.decode(
                self.credential,
                key.public_key(),
                ["RS256"],
                issuer=str(APP_ID),
                options={"require": ["iat", "exp"], "verify_exp": False, "verify_iat": False},
            )
        except jwt.PyJWTError:
            return None

    def token(self) -> Token:
        token = self.world.tokens.get(self.credential)
        if not token or token.expires_at <= self.world.clock() or token.installation.id not in self.world.installations:
            raise refusal(401, "Bad credentials")
        if token.installation.suspended:
            raise refusal(403, "This installation has been suspended")
        return token

    def repo(self, owner: str, name: str, permission: str, access: str) -> Repo:
        """The repo, if the installation token may use it so."""
        token = self.token()
        repo = self.world.repos.get(f"{owner}/{name}".lower())
        if repo is None:
            raise refusal(404, "Not Found")
        if repo.installation is not token.installation or (
            token.repo_ids is not None and repo.id not in token.repo_ids
        ):
            if repo.private:
                raise refusal(404, "Not Found")
            if access == "read":
                return repo
        elif permission == "metadata" or token.permissions.get(permission) in (access, "write"):
            return repo
        wanted = {"x-accepted-github-permissions": f"{permission}={access}"}
        raise refusal(403, "Resource not accessible by integration", wanted)

    def page(self, entries: list[Any]) -> list[Any]:
        size, number = min(100, int(self.query.get("per_page", 30))), int(self.query.get("page", 1))
        return entries[(number - 1) * size : number * size]


Route = Callable[..., Answer]
ROUTES = Map()


def route(method: str, path: str) -> Callable[[Route], Route]:
    def register(handler: Route) -> Route:
        ROUTES.add(Rule(path, methods=[method], endpoint=handler))
        return handler

    return register
