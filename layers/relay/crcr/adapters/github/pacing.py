"""Obeys GitHub's rate limits across all workers, without any of them sleeping."""

import requests

from crcr.adapters.github.http import Call, GitHubHttp
from crcr.domain.dispatches import Pause
from crcr.domain.errors import RateLimited, Unavailable
from crcr.domain.times import MINUTE, for_people
from crcr.domain.work import LONGEST_RETRY
from crcr.log import logger
from crcr.ports.platform import Clock
from crcr.stores.dispatches import Pauses

# Calls made as the App itself have a limit of their own.
THE_APP = "app"


class PacedHttp:
    def __init__(self, http: GitHubHttp, pauses: Pauses, clock: Clock) -> None:
        self._http = http
        self._pauses = pauses
        self._clock = clock

    def send(self, call: Call, token: str, installation: str) -> requests.Response:
        pause = self._pauses.get(self._pauses.key(installation))
        if pause and self._clock() < pause.until:
            raise RateLimited(f"GitHub's rate limit holds until {for_people(pause.until)}", retry_at=pause.until)
        try:
            response = self._http.send(call, token)
        except RateLimited as error:
            error.retry_at = self._pause(installation, error.retry_at)
            raise
        if until := self._http.quota_returns_at(response):
            try:
                self._pause(installation, until)
            except Unavailable as error:
                # The call went through, and failing now would repeat it. The next call meets the limit instead.
                logger.warning("Could not note that the quota is spent", error=str(error))
        return response

    def _pause(self, installation: str, until: float | None) -> float:
        now = self._clock()

        def extend(last: Pause | None) -> Pause:
            if last and now < last.until:
                return Pause(installation, last.since, max(last.until, until or 0))
            if until is not None:
                return Pause(installation, now, max(until, now + 1))
            # With no time given, GitHub asks for a minute, and for longer each time that the limit recurs.
            recurs = last is not None and now < last.until + 2 * MINUTE
            wait = 2 * (last.until - last.since) if last and recurs else 0
            return Pause(installation, now, now + min(max(wait, MINUTE), LONGEST_RETRY))

        return self._pauses.upsert(self._pauses.key(installation), extend).until
