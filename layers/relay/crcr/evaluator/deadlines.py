"""Deadlines in working days."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from crcr.config.policy import Notices, Weekday


def working_days_later(start: float, notices: Notices) -> float:
    """At the same time on the wall clock. From a day off, the count begins with the next working day."""
    zone = ZoneInfo(notices.timezone)
    local = datetime.fromtimestamp(start, zone)
    day, clock = local.date(), local.time()

    def is_off() -> bool:
        return list(Weekday)[day.weekday()] in notices.weekend or day in notices.holidays

    if notices.working_days == 0:
        return start
    began_on_a_day_off = is_off()
    for _ in range(notices.working_days):
        day += timedelta(days=1)
        while is_off():
            day += timedelta(days=1)
    if began_on_a_day_off:
        day, clock = day + timedelta(days=1), time()
    return datetime.combine(day, clock, zone).timestamp()
