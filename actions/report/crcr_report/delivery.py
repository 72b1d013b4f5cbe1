"""Gets a report to the relay, through outages and rate limits."""

from __future__ import annotations

import json
import random
import time
from typing import Any, Callable

from crcr_report import log, web
from crcr_report.errors import Refused, Unreachable

FIRST_WAIT = 0.5
LONGEST_WAIT = 30
# The time for one request. A short budget still allows one real try.
LEAST_PATIENCE = 5
MOST_PATIENCE = 35


def deliver(url: str, report: dict[str, Any], mint: Callable[[float], str], seconds: float) -> dict[str, Any]:
    """Returns the relay's receipt. Each try has a new token, since one lasts only minutes."""
    body = json.dumps(report).encode()
    deadline = time.monotonic() + seconds

    def patience() -> float:
        return min(max(deadline - time.monotonic(), LEAST_PATIENCE), MOST_PATIENCE)

    backoff = FIRST_WAIT
    while True:
        try:
            token = mint(patience())
            return _receipt(web.call("the relay", url, token, patience(), body))
        except Unreachable as error:
            # Jitter keeps the legs of a matrix from coming back together.
            wait = max(error.retry_after, 0) + random.uniform(backoff / 2, backoff)
            if time.monotonic() + wait > deadline:
                raise Unreachable(f"{error}; another try would be past retry-seconds ({seconds:g})") from None
            log.say(f"{error}; trying again in {wait:.1f} s")
            time.sleep(wait)
            backoff = min(backoff * 2, LONGEST_WAIT)


def _receipt(answer: web.Answer) -> dict[str, Any]:
    if answer.fields.get("ok") is not True:
        raise Refused(f"the address answered {answer.status}, but not as a relay would; check url")
    return answer.fields
