"""The relay's metrics in Prometheus's format. They have no labels, so they name no repo and no person."""

import math
import threading
from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    make_wsgi_app,
)

from crcr.core.clock import Clock
from crcr.core.metrics import Measure
from crcr.core.times import HOUR, MINUTE

LATENCIES = (Measure.DISPATCH_SECONDS, Measure.CHECK_SECONDS)
BUCKETS = (0.25, 0.5, 1, 2.5, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR)
# As long as the stack's alarm looks back: failing work is tried, and so measured, at least every 15 minutes.
FAILING_MINUTES = 20


class PrometheusMetrics:
    def __init__(self, clock: Clock) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._clock = clock
        self._registry = CollectorRegistry()
        self._meters = {measure: self._meter_for(measure) for measure in Measure}
        ProcessCollector(registry=self._registry)
        self.application = make_wsgi_app(self._registry)

    def __call__(self, measure: Measure, value: float) -> None:
        self._meters[measure](value)

    def _meter_for(self, measure: Measure) -> Callable[[float], None]:
        name, meaning = f"crcr_{measure}", measure.meaning
        if measure in LATENCIES:
            histogram = Histogram(name, meaning, registry=self._registry, buckets=BUCKETS)
            # After the clock has gone back a time can be negative, and a sum that falls reads as a restart.
            return lambda seconds: histogram.observe(max(seconds, 0))
        if measure.is_an_increment:
            return Counter(name, meaning, registry=self._registry).inc
        gauge = Gauge(name, meaning, registry=self._registry)
        if measure is Measure.FAILING_SECONDS:
            recent = _RecentMaximum(self._clock)
            gauge.set_function(recent.value)
            return recent.add
        # Not yet known, which is not the same as no quota left.
        gauge.set(math.nan)
        return gauge.set


class _RecentMaximum:
    """Many tasks measure this, and none says that it has stopped failing, so the latest value would mislead."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._by_minute: dict[float, float] = {}

    def add(self, value: float) -> None:
        with self._lock:
            minute, self._by_minute = self._clock() // MINUTE, self._recent()
            self._by_minute[minute] = max(value, self._by_minute.get(minute, 0))

    def value(self) -> float:
        with self._lock:
            return max(self._recent().values(), default=0)

    def _recent(self) -> dict[float, float]:
        now = self._clock() // MINUTE
        return {minute: value for minute, value in self._by_minute.items() if 0 <= now - minute < FAILING_MINUTES}
