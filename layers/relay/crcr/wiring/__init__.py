"""Joins adapters to services, lazily, so that each function imports and opens only what it uses."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from crcr.services.worker import Step, Worker
from crcr.settings import WEBHOOK_SECRET, Settings
from crcr.wiring.parts import Once, Parts

if TYPE_CHECKING:
    from crcr.services.ingest import Ingest
    from crcr.services.record import Record
    from crcr.services.schedule import ScheduleEvaluations
    from crcr.services.sweep import Sweep
    from crcr.wiring.web import WebServices


class Relay(Parts):
    @classmethod
    def on_aws(cls) -> Relay:
        from crcr.adapters.aws import AwsPlatform

        settings = Settings(os.environ)
        return cls(settings, AwsPlatform(settings))

    @Once
    def worker(self) -> Worker:
        return Worker(self.nudges, self.measure, self.clock)

    @Once
    def ingest(self) -> Ingest:
        from crcr.services.ingest import Ingest

        secret = partial(self.secret, *WEBHOOK_SECRET)
        stores = self.events, self.clicks, self.access_changes
        return Ingest(self.settings.upstream_repo, secret, *stores, self.nudges, self.clock)

    @Once
    def record(self) -> Record:
        from crcr.wiring.callback import record

        return record(self)

    @Once
    def dispatch_steps(self) -> tuple[Step[Any], ...]:
        from crcr.wiring.dispatch import steps

        return steps(self)

    @Once
    def report_steps(self) -> tuple[Step[Any], ...]:
        from crcr.wiring.report import steps

        return steps(self)

    @Once
    def evaluate_steps(self) -> tuple[Step[Any], ...]:
        from crcr.wiring.evaluate import steps

        return steps(self)

    @Once
    def schedule_evaluations(self) -> ScheduleEvaluations:
        from crcr.services.schedule import ScheduleEvaluations

        return ScheduleEvaluations(
            self.evaluations, self.configurations, self.heartbeats, self.nudges, self.measure, self.clock
        )

    @Once
    def sweep(self) -> Sweep:
        from crcr.wiring.sweep import sweep

        return sweep(self)

    @Once
    def web(self) -> WebServices:
        from crcr.wiring.web import WebServices

        return WebServices(self)
