"""Joins adapters to services, lazily, so that each function imports and opens only what it uses."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from crcr.app.parts import Once, Parts
from crcr.core.settings import WEBHOOK_SECRET, Settings
from crcr.tasks.worker import Step, Worker

if TYPE_CHECKING:
    from crcr.app.wire_web import WebServices
    from crcr.callbacks.receive import Record
    from crcr.evaluator.schedule import ScheduleEvaluations
    from crcr.tasks.sweep import Sweep
    from crcr.webhooks.receive import Ingest


class Relay(Parts):
    @classmethod
    def on_aws(cls) -> Relay:
        from crcr.aws.platform import AwsPlatform

        settings = Settings(os.environ)
        return cls(settings, AwsPlatform(settings))

    @Once
    def worker(self) -> Worker:
        return Worker(self.nudges, self.measure, self.clock)

    @Once
    def ingest(self) -> Ingest:
        from crcr.webhooks.receive import Ingest

        secret = partial(self.secret, *WEBHOOK_SECRET)
        stores = self.events, self.clicks, self.access_changes
        return Ingest(self.settings.upstream_repo, secret, *stores, self.nudges, self.clock)

    @Once
    def record(self) -> Record:
        from crcr.app.wire_callback import record

        return record(self)

    @Once
    def dispatch_steps(self) -> tuple[Step[Any], ...]:
        from crcr.app.wire_dispatch import steps

        return steps(self)

    @Once
    def report_steps(self) -> tuple[Step[Any], ...]:
        from crcr.app.wire_report import steps

        return steps(self)

    @Once
    def evaluate_steps(self) -> tuple[Step[Any], ...]:
        from crcr.app.wire_evaluate import steps

        return steps(self)

    @Once
    def schedule_evaluations(self) -> ScheduleEvaluations:
        from crcr.evaluator.schedule import ScheduleEvaluations

        return ScheduleEvaluations(
            self.evaluations, self.configurations, self.heartbeats, self.nudges, self.measure, self.clock
        )

    @Once
    def sweep(self) -> Sweep:
        from crcr.app.wire_sweep import sweep

        return sweep(self)

    @Once
    def web(self) -> WebServices:
        from crcr.app.wire_web import WebServices

        return WebServices(self)
