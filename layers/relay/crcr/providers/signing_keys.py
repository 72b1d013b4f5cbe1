"""An issuer's signing keys."""

import threading

import jwt

from crcr.core.clock import Clock, is_ahead
from crcr.core.errors import Unauthenticated, Unavailable
from crcr.core.log import logger
from crcr.core.text import clip, quoted
from crcr.core.times import DAY, HOUR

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
        self._follow_step_back()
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

    def _follow_step_back(self) -> None:
        """The keys' age is then unknown, so they are fetched again, and trusted meanwhile."""
        fetched_at, spent_until, now = self._fetched_at, self._ration_spent_until, self._clock()
        if is_ahead(fetched_at, now):
            self._fetched_at = now - REFRESH_AFTER
        if is_ahead(spent_until - FETCH_BURST * FETCH_INTERVAL, now):
            self._ration_spent_until = now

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
