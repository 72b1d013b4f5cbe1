"""Keeps every call within its installation's budget, across all workers, without any of them sleeping."""

import requests
from msgspec.structs import replace

from crcr.core.clock import Clock
from crcr.core.errors import RateLimited, Unavailable
from crcr.core.log import logger
from crcr.github.budget import Budget, CreationLimit, Priority, Quota
from crcr.github.http import Call, GitHubHttp
from crcr.github.store import Budgets

# Calls made as the App itself have a limit of their own.
THE_APP = "app"


class PacedHttp:
    def __init__(self, http: GitHubHttp, budgets: Budgets, creation_limit: CreationLimit, clock: Clock) -> None:
        self._http = http
        self._budgets = budgets
        self._creation_limit = creation_limit
        self._clock = clock

    def send(self, call: Call, token: str, installation: str) -> tuple[requests.Response, Quota | None]:
        budget, creation_limit = self._budgets.of(installation), self._creation_limit() if call.creates else 0
        if refusal := budget.refusal(call.priority, self._clock(), creation_limit=creation_limit):
            raise refusal
        try:
            response = self._http.send(call, token)
        except RateLimited as error:
            error.retry_at = self._pause(installation, error, creation_limit).urgent_from
            raise
        quota, now = self._http.quota_after(response) if call.spends_quota else None, self._clock()

        def noted(stored: Budget) -> Budget:
            stored = replace(stored, creations=stored.creations.with_one_more(creation_limit, now))
            if quota is None:
                return stored
            # A downgrade's answer goes by the reading that came with the check of its maintainer.
            stored = stored.after_reading(quota, now, exactly=call.priority is Priority.MAINTAINER)
            return stored if quota.left or not quota.holds(now) else stored.after_refusal(quota.returns_at, now)

        try:
            if noted(budget) != budget:
                self._budgets.change(installation, noted)
        except Unavailable as error:
            # The call went through, and failing now would repeat it. The next call brings a new reading.
            logger.warning("Could not note what is left of the quota", error=str(error))
        return response, quota

    def _pause(self, installation: str, error: RateLimited, creation_limit: int) -> Budget:
        now = self._clock()

        def paused(stored: Budget) -> Budget:
            stored = stored.after_refusal(error.retry_at, now)
            if not error.is_secondary:
                return stored
            pause = stored.urgent_from - stored.since
            return replace(stored, creations=stored.creations.after_refusal(creation_limit, pause, now))

        return self._budgets.change(installation, paused)
