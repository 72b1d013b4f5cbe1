"""Obeys GitHub's rate limits across all workers, without any of them sleeping."""

import requests
from msgspec.structs import replace

from crcr.adapters.github.http import Call, GitHubHttp, Quota
from crcr.domain.dispatches import Pause
from crcr.domain.errors import QuotaShort, RateLimited, Unavailable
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

    def send(self, call: Call, token: str, installation: str) -> tuple[requests.Response, Quota | None]:
        pause, now = self._pause_of(installation), self._clock()
        if call.can_be_dropped and now < pause.short_until:
            raise QuotaShort("GitHub's quota for this hour is running short", retry_at=pause.short_until)
        if now < (until := pause.urgent_from if call.is_urgent else pause.until):
            raise RateLimited(f"GitHub's rate limit holds until {for_people(until)}", retry_at=until)
        try:
            response = self._http.send(call, token)
        except RateLimited as error:
            error.retry_at = self._pause(installation, error.retry_at, for_all=True).urgent_from
            raise
        if quota := self._http.quota_after(response):
            try:
                self._note(quota, pause)
            except Unavailable as error:
                # The call went through, and failing now would repeat it. The next call meets the limit instead.
                logger.warning("Could not note that the quota is spent", error=str(error))
        return response, quota

    def is_paused(self, installation: str) -> bool:
        return self._clock() < self._pause_of(installation).until

    def _pause_of(self, installation: str) -> Pause:
        return self._pauses.get(self._pauses.key(installation)) or Pause(installation, 0, 0)

    def _note(self, quota: Quota, known: Pause) -> None:
        if quota.is_short(self._clock()) and known.short_until < quota.returns_at:
            key = self._pauses.key_of(known)
            self._pauses.upsert(key, lambda stored: replace(stored or known, short_until=quota.returns_at))
        if quota.left <= KEPT_BACK:
            self._pause(known.installation, quota.returns_at, for_all=not quota.left)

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
            return replace(last, since=since, until=max(last.until, end), urgent_from=end)

        return self._pauses.upsert(self._pauses.key(installation), extend)
