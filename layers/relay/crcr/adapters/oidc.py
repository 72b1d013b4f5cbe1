"""Verifies GitHub Actions OIDC tokens."""

import re
import threading
from typing import Any

import jwt

from crcr.domain.allowlist import REPO_PATTERN
from crcr.domain.errors import Unauthenticated, Unavailable
from crcr.domain.reports import Caller
from crcr.domain.text import clip, quoted
from crcr.domain.times import DAY, HOUR
from crcr.log import logger
from crcr.ports.platform import Clock

CLOCK_SKEW = 30
REFRESH_AFTER = HOUR
TRUST_STALE_FOR = DAY
# Anyone can send an unknown key id, so fetches are rationed: a few at once, then one per interval.
FETCH_BURST = 3
FETCH_INTERVAL = 10


class SigningKeys:
    def __init__(self, issuer: str, clock: Clock) -> None:
        self._client = jwt.PyJWKClient(f"{issuer}/.well-known/jwks", cache_jwk_set=False, timeout=3)
        self._clock = clock
        self._lock = threading.Lock()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = 0.0
        self._ration_spent_until = 0.0
        self._failure: str | None = None

    def get(self, key_id: str) -> jwt.PyJWK:
        known = self._younger_than(TRUST_STALE_FOR, key_id)
        # A caller with a known key never waits behind another's fetch.
        if not self._younger_than(REFRESH_AFTER, key_id) and self._lock.acquire(blocking=known is None):
            try:
                if not self._younger_than(REFRESH_AFTER, key_id):
                    self._fetch_if_allowed()
            finally:
                self._lock.release()
        if key := self._younger_than(TRUST_STALE_FOR, key_id):
            return key
        if self._failure:
            raise Unavailable(f"the OIDC issuer's keys are out of reach: {self._failure}")
        raise Unauthenticated(f"the token's key {quoted(key_id)} is not one of the issuer's")

    def _younger_than(self, age: float, key_id: str) -> jwt.PyJWK | None:
        return self._keys.get(key_id) if self._clock() < self._fetched_at + age else None

    def _fetch_if_allowed(self) -> None:
        now = self._clock()
        if self._ration_spent_until > now + (FETCH_BURST - 1) * FETCH_INTERVAL:
            return
        self._ration_spent_until = max(self._ration_spent_until, now) + FETCH_INTERVAL
        try:
            keys = jwt.PyJWKSet.from_dict(self._client.fetch_data()).keys
        except (jwt.PyJWTError, OSError, ValueError) as error:
            self._failure = clip(str(error), 200)
            logger.warning("Could not fetch the OIDC keys", error=self._failure)
        else:
            self._keys = {key.key_id: key for key in keys if key.key_type == "RSA"}
            self._fetched_at, self._failure = now, None


class ActionsTokens:
    def __init__(self, issuer: str, audience: str, clock: Clock) -> None:
        self._issuer = issuer
        self._audience = audience
        self._clock = clock
        self._keys = SigningKeys(issuer, clock)

    def identify(self, token: str) -> Caller:
        claims = self._verified_claims(token)
        return Caller(
            repo=_claim(claims, "repository", REPO_PATTERN),
            run_id=_claim(claims, "run_id", "[0-9]{1,20}"),
            run_attempt=int(_claim(claims, "run_attempt", "[1-9][0-9]{0,3}")),
            event_name=claims.get("event_name"),
            private=claims.get("repository_visibility", "public") != "public",
        )

    def _verified_claims(self, token: str) -> dict[str, Any]:
        if not token:
            raise Unauthenticated("send the job's OIDC token as `Authorization: Bearer <token>`")
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
            # These two are refused before they can cost a fetch.
            if unverified["payload"].get("iss") != self._issuer:
                raise Unauthenticated(f"the token's issuer must be {self._issuer}")
            if unverified["header"].get("alg") != "RS256":
                raise Unauthenticated("the token must be signed with RS256")
            claims: dict[str, Any] = jwt.decode(
                token,
                self._keys.get(unverified["header"].get("kid", "")).key,
                algorithms=["RS256"],
                audience=self._audience,
                # Times are judged below, by the relay's clock.
                options={
                    "require": ["exp", "aud"],
                    "verify_exp": False,
                    "verify_nbf": False,
                    "verify_iat": False,
                },
            )
        except jwt.InvalidAudienceError as error:
            raise Unauthenticated(f"the token's audience must be {self._audience}") from error
        except (jwt.PyJWTError, RecursionError, UnicodeError) as error:
            raise Unauthenticated(f"the token does not verify: {clip(str(error), 200)}") from error
        self._check_times(claims["exp"], claims.get("nbf", 0))
        return claims

    def _check_times(self, expires: object, not_before: object) -> None:
        if not isinstance(expires, int | float) or not isinstance(not_before, int | float):
            raise Unauthenticated("the token's exp and nbf must be numbers")
        if self._clock() > expires + CLOCK_SKEW:
            raise Unauthenticated("the token has expired; fetch a new one for each report")
        if self._clock() < not_before - CLOCK_SKEW:
            raise Unauthenticated("the token is not valid yet")


def _claim(claims: dict[str, Any], name: str, pattern: str) -> str:
    value = str(claims.get(name, ""))
    if not re.fullmatch(pattern, value):
        raise Unauthenticated(f"the token has no valid {name} claim")
    return value
