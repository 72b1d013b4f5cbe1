"""Comparing a noted time with now, on a clock that may have been set back since."""

from collections.abc import Callable

from crcr.core.times import DAY

# Hosts differ by less than this, so a time that is further ahead means that the clock has stepped.
SKEW = 10


def is_ahead(noted_at: float | None, now: float) -> bool:
    return noted_at is not None and noted_at > now + SKEW


def is_recent(noted_at: float, seconds: float, now: float) -> bool:
    """A time that is ahead has no known age, so it is not."""
    return now < noted_at + seconds and not is_ahead(noted_at, now)


def last_look(concluded_at: float, now: float) -> float | None:
    """What ended by the clock alone stays due for a day, where the sweeper finds it if the clock goes back."""
    return concluded_at + DAY if now < concluded_at + DAY else None


def unless_ahead(noted_at: float | None, now: float) -> float | None:
    return None if is_ahead(noted_at, now) else noted_at


Clock = Callable[[], float]
