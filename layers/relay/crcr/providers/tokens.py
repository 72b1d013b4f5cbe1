"""Verifies a token of any provider."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jwt

from crcr.app.platform import Clock
from crcr.core.errors import Unauthenticated
from crcr.core.text import clip
from crcr.providers.model import Caller, Sender
from crcr.providers.signing_keys import SigningKeys

CLOCK_SKEW = 30

Claims = dict[str, Any]


class Provider(Protocol):
    """A CI system. It is given only claims that its issuer has signed."""

    @property
    def issuer(self) -> str: ...

    def sender(self, claims: Claims) -> Sender:
        """Whatever is missing from the claims."""

    def caller(self, claims: Claims) -> Caller:
        """Raises Unauthenticated or Forbidden."""


@dataclass(frozen=True)
class SignedToken:
    provider: Provider
    claims: Claims
    audience: str
    now: float

    @property
    def sender(self) -> Sender:
        return self.provider.sender(self.claims)

    def caller(self) -> Caller:
        audience, expires, not_before = self.claims["aud"], self.claims["exp"], self.claims.get("nbf", 0)
        if self.audience not in (audience if isinstance(audience, list) else [audience]):
            raise Unauthenticated(f"the token's audience must be {self.audience}")
        if not isinstance(expires, int | float) or not isinstance(not_before, int | float):
            raise Unauthenticated("the token's exp and nbf must be numbers")
        if self.now > expires + CLOCK_SKEW:
            raise Unauthenticated("the token has expired; fetch a new one for each report")
        if self.now < not_before - CLOCK_SKEW:
            raise Unauthenticated("the token is not valid yet")
        return self.provider.caller(self.claims)


class Tokens:
    def __init__(self, providers: Sequence[Provider], audience: str, clock: Clock) -> None:
        self._issuers = {provider.issuer: (provider, SigningKeys(provider.issuer, clock)) for provider in providers}
        self._audience = audience
        self._clock = clock

    def check_signature(self, token: str) -> SignedToken:
        if not token:
            raise Unauthenticated("send the job's OIDC token as `Authorization: Bearer <token>`")
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
            # These two are refused before they can cost a fetch.
            if (issuer := str(unverified["payload"].get("iss"))) not in self._issuers:
                raise Unauthenticated(f"the token's issuer must be {' or '.join(self._issuers)}")
            if unverified["header"].get("alg") != "RS256":
                raise Unauthenticated("the token must be signed with RS256")
            provider, keys = self._issuers[issuer]
            claims: Claims = jwt.decode(
                token,
                keys.get(unverified["header"].get("kid", "")).key,
                algorithms=["RS256"],
                # These are judged once it is known whom to tell, and by the relay's clock.
                options={
                    "require": ["exp", "aud"],
                    "verify_aud": False,
                    "verify_exp": False,
                    "verify_nbf": False,
                    "verify_iat": False,
                },
            )
        except (jwt.PyJWTError, RecursionError, UnicodeError) as error:
            raise Unauthenticated(f"the token does not verify: {clip(str(error), 200)}") from error
        return SignedToken(provider, claims, self._audience, self._clock())


def claim(claims: Claims, name: str, pattern: str) -> str | None:
    value = str(claims.get(name) or "")
    return value if re.fullmatch(pattern, value) else None
