"""Verifies a token of any provider."""

from dataclasses import dataclass

import jwt

from crcr.core.clock import Clock
from crcr.core.errors import Unauthenticated
from crcr.core.settings import Settings
from crcr.core.text import clip
from crcr.providers.callers import Claims
from crcr.providers.model import Provider
from crcr.providers.registry import PROVIDERS
from crcr.providers.signing_keys import SigningKeys

CLOCK_SKEW = 30


@dataclass(frozen=True)
class SignedToken:
    """Its signature has verified, so it says whom to tell of any other fault."""

    provider: Provider
    claims: Claims
    fault: str | None


class Tokens:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        providers = {provider.issuer(settings): provider for provider in PROVIDERS.values()}
        self._issuers = {issuer: (provider, SigningKeys(issuer, clock)) for issuer, provider in providers.items()}
        self._audience = settings.oidc_audience
        self._clock = clock

    def check_signature(self, token: str) -> SignedToken:
        if not token:
            raise Unauthenticated("send the job's OIDC token as `Authorization: Bearer <token>`")
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
            header, claims = unverified["header"], unverified["payload"]
            # These two are refused before they can cost a fetch.
            if (issuer := str(claims.get("iss"))) not in self._issuers:
                raise Unauthenticated(f"the token's issuer must be {' or '.join(self._issuers)}")
            if header.get("alg") != "RS256":
                raise Unauthenticated("the token must be signed with RS256")
            provider, keys = self._issuers[issuer]
            jwt.decode(
                token,
                keys.get(header.get("kid", "")).key,
                algorithms=["RS256"],
                audience=self._audience,
                # PyJWT can judge times only by the machine's clock, and the demo and the simulation have their own.
                options={"require": ["exp", "aud"], "verify_exp": False, "verify_nbf": False, "verify_iat": False},
            )
        except jwt.InvalidAudienceError:
            # It is raised only after the signature has verified.
            return SignedToken(provider, claims, f"the token's audience must be {self._audience}")
        except (jwt.PyJWTError, RecursionError, UnicodeError) as error:
            raise Unauthenticated(f"the token does not verify: {clip(str(error), 200)}") from error
        return SignedToken(provider, claims, _fault_in_times(claims["exp"], claims.get("nbf", 0), self._clock()))


def _fault_in_times(expires: object, not_before: object, now: float) -> str | None:
    if not isinstance(expires, int | float) or not isinstance(not_before, int | float):
        return "the token's exp and nbf must be numbers"
    if now > expires + CLOCK_SKEW:
        return "the token has expired; fetch a new one for each report"
    return "the token is not valid yet" if now < not_before - CLOCK_SKEW else None
