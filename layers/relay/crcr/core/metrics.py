"""What the relay measures. The stack's alarms and dashboard go by these names."""

from collections.abc import Callable
from enum import StrEnum


class Measure(StrEnum):
    DISPATCH_SECONDS = "DispatchSeconds"  # from the webhook
    CHECK_SECONDS = "CheckSeconds"  # from the report
    RETRIES = "Retries"
    FAILING_SECONDS = "FailingSeconds"  # of work that bears on the upstream's checks
    GIVEN_UP = "GivenUp"
    INTERNAL_ERRORS = "InternalErrors"
    STARTS_DROPPED = "StartsDropped"
    REDELIVERIES = "Redeliveries"
    REPEATED_REDELIVERIES = "RepeatedRedeliveries"
    QUOTA_PERCENT = "QuotaPercent"  # left of the upstream's hour
    OVERDUE_SECONDS = "OverdueSeconds"
    SYNC_FAILURES = "SyncFailures"
    SWEEPS = "Sweeps"
    EVALUATIONS = "Evaluations"

    @property
    def unit(self) -> str:
        return next((unit for unit in ("Seconds", "Percent") if self.endswith(unit)), "Count")


Meter = Callable[[Measure, float], None]
# Sends the operators a subject and a text. Raises Unavailable.
TellOperators = Callable[[str, str], None]
