"""Obeys GitHub's rate limits across all workers, without any of them sleeping."""

import requests
from msgspec.structs import replace

from crcr.adapters.github.http import Call, GitHubHttp
from crcr.domain.dispatches import Pause
from crcr.domain.errors import RateLimited, Unavailable
from crcr.domain.times import MINUTE, for_people
from crcr.domain.work import LONGEST_RETRY
from crcr.log import logger
from crcr.ports.platform import Clock
from crcr.stores.access import Pauses

# Calls made as the App itself have a limit of their own.
THE_APP = "app"
# Of the hourly quota, for checking maintainers: a downgrade must be possible however busy the relay is.
KEPT_BACK = 50


class PacedHttp:
    def __init__(self, http: GitHubHttp, pauses: Pauses, clock: Clock) -> None:
        self._http = http
        self._pauses = pauses
        self._clock = clock

    def send(self, call: Call, token: str, installation: str) -> requests.Response:
        if until := self.paused_until(installation, urgent=call.is_urgent):
            raise RateLimited(f"GitHub's rate limit holds until {for_people(until)}", retry_at=until)
        try:
            response = self._http.send(call, token)
        except RateLimited as error:
            error.retry_at = self._pause(installation, error.retry_at, for_all=True).urgent_from
            raise
        if until := self._http.quota_returns_at(response, when_down_to=KEPT_BACK):
            try:
                self._pause(installation, until, for_all=self._http.quota_returns_at(response) is not None)
            except Unavailable as error:
                # The call went through, and failing now would repeat it. The next call meets the limit instead.
                logger.warning("Could not note that the quota is spent", error=str(error))
        return response

    def paused_until(self, installation: str, *, urgent: bool = False) -> float | None:
        pause = self._pauses.get(self._pauses.key(installation))
        until = 0 if pause is None else pause.urgent_from if urgent else pause.until
        return until if self._clock() < until else None

    def _pause(self, installation: str, until: float | None, *, for_all: bool) -> Pause:
        now = self._clock()

        def extend(last: Pause | None) -> Pause:
            last = last or Pause(installation, 0, 0)
            if not for_all:
                return replace(last, until=max(last.until, until or 0))
            if now < last.urgent_from:
                since, end = last.since, max(last.urgent_from, until or 0)
            elif until is not None:
                since, end = now, max(until, now + 1)
            else:
                # With no time given, GitHub asks for a minute, and for longer each time that the limit recurs.
                wait = 2 * (last.urgent_from - last.since) if now < last.urgent_from + 2 * MINUTE else 0
                since, end = now, now + min(max(wait, MINUTE), LONGEST_RETRY)
            return Pause(installation, since, max(last.until, end), urgent_from=end)

        return self._pauses.upsert(self._pauses.key(installation), extend)
