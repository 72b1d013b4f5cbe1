"""What the relay measures. The stack's alarms and dashboard go by these names."""

from collections.abc import Callable
from enum import StrEnum


class Measure(StrEnum):
    meaning: str

    def __new__(cls, name: str, meaning: str) -> "Measure":
        measure = str.__new__(cls, name)
        measure._value_, measure.meaning = name, meaning
        return measure

    DISPATCH_SECONDS = "DispatchSeconds", "The time from a webhook to each dispatch"
    CHECK_SECONDS = "CheckSeconds", "The time from a result to the completion of its pending check"
    RETRIES = "Retries", "Tasks that failed, and will be tried again"
    FAILING_SECONDS = "FailingSeconds", "How long work on checks has been failing"
    GIVEN_UP = "GivenUp", "Tasks that failed for good"
    INTERNAL_ERRORS = "InternalErrors", "Tasks that met a bug"
    STARTS_DROPPED = "StartsDropped", "Start notices dropped for lack of quota"
    REDELIVERIES = "Redeliveries", "Requests for missed webhooks"
    REPEATED_REDELIVERIES = "RepeatedRedeliveries", "Second and third requests for a missed webhook"
    QUOTA_PERCENT = "QuotaPercent", "What is left of the upstream's hourly quota"
    OVERDUE_SECONDS = "OverdueSeconds", "The age of the oldest due work"
    SYNC_FAILURES = "SyncFailures", "The number of sources that fail to load"
    SWEEPS = "Sweeps", "Sweeps finished"
    EVALUATIONS = "Evaluations", "Hourly evaluations started"

    @property
    def unit(self) -> str:
        return next((unit for unit in ("Seconds", "Percent") if self.endswith(unit)), "Count")

    @property
    def is_an_increment(self) -> bool:
        """Whether its values add up."""
        return self.unit == "Count" and self is not Measure.SYNC_FAILURES


Meter = Callable[[Measure, float], None]
# Sends the operators a subject and a text. Raises Unavailable.
TellOperators = Callable[[str, str], None]
