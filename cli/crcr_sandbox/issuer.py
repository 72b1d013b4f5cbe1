"""An OIDC issuer: GitHub Actions' or Buildkite's."""

import uuid
from collections.abc import Callable
from typing import Any

import jwt
from jwt.algorithms import RSAAlgorithm

from crcr_sandbox.keys import key_named

AUDIENCE = "pytorch-cross-repo-ci-relay"


class Issuer:
    def __init__(self, url: str, clock: Callable[[], float], key_name: str = "key") -> None:
        self.url = url
        self._clock = clock
        self.key_ids = [f"{key_name}-1"]  # those published; the last one signs

    def rotate(self, *, keep_old: bool = True) -> None:
        name, _, number = self.key_ids[-1].rpartition("-")
        following = f"{name}-{int(number) + 1}"
        self.key_ids = [*self.key_ids, following] if keep_old else [following]

    def key_set(self) -> dict[str, Any]:
        keys = {key_id: RSAAlgorithm.to_jwk(key_named(key_id).public_key(), as_dict=True) for key_id in self.key_ids}
        return {"keys": [key | {"kid": key_id, "alg": "RS256", "use": "sig"} for key_id, key in keys.items()]}

    def token(self, claims: dict[str, Any], *, key_id: str | None = None, signed_by: str | None = None) -> str:
        """A claim set to None is left out."""
        now = int(self._clock())
        standard = {"iss": self.url, "aud": AUDIENCE, "iat": now, "nbf": now - 600, "exp": now + 300}
        claims = standard | {"jti": str(uuid.uuid4())} | claims
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            key_named(signed_by or self.key_ids[-1]),
            "RS256",
            {"kid": key_id or self.key_ids[-1]},
        )
