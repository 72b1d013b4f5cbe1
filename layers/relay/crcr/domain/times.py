"""Times are seconds since the epoch; these convert them for the wire and for people."""

from datetime import UTC, datetime

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def iso_or_none(time: float | None) -> str | None:
    return None if time is None else iso(time)


def for_people(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M UTC")


def sortable(time: float) -> str:
    """Text that sorts as the times do."""
    return f"{time:017.6f}"


def duration(seconds: float) -> str:
    """The two largest units, such as `1h 5m`."""
    rest = round(seconds)
    for large, large_name, small, small_name in (
        (DAY, "d", HOUR, "h"),
        (HOUR, "h", MINUTE, "m"),
        (MINUTE, "m", 1, "s"),
    ):
        if rest >= large:
            whole, part = rest // large, rest % large // small
            return f"{whole}{large_name} {part}{small_name}" if part else f"{whole}{large_name}"
    return f"{rest}s"
