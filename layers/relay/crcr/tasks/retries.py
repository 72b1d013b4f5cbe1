"""How long failed work waits before it is tried again, and when it is given up."""

from crcr.core.times import HOUR, MINUTE

FIRST_RETRY = 1

LONGEST_RETRY = 15 * MINUTE

RETRY_PERIOD = 24 * HOUR


def longest_backoff(attempts: int) -> float:
    return min(LONGEST_RETRY, FIRST_RETRY * 2.0 ** min(attempts - 1, 20))
