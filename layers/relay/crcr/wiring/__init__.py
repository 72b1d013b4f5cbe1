"""Joins adapters to services, lazily, so that each function imports and opens only what it uses."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from crcr.ports.tables import TableName
from crcr.services.worker import Step, Worker
from crcr.settings import WEBHOOK_SECRET, Settings
from crcr.stores.jobs import Counters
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
        return Worker(self.nudges, self.clock)

    @Once
    def ingest(self) -> Ingest:
        from crcr.services.ingest import Ingest

        secret = partial(self.secret, *WEBHOOK_SECRET)
        return Ingest(self.settings.upstream_repo, secret, self.events, self.clicks, self.nudges, self.clock)

    @Once
    def record(self) -> Record:
        from crcr.adapters.oidc import ActionsTokens
        from crcr.services.record import Record

        return Record(
            identify=ActionsTokens(self.settings.oidc_issuer, self.settings.oidc_audience, self.clock).identify,
            configurations=self.configurations,
            events=self.events,
            dispatches=self.dispatches,
            jobs=self.jobs,
            runs=self.runs,
            counters=Counters(self.table(TableName.JOBS)),
            tallies=self.tallies,
            nudges=self.nudges,
            clock=self.clock,
        )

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

        return ScheduleEvaluations(self.evaluations, self.configurations, self.heartbeats, self.nudges, self.clock)

    @Once
    def sweep(self) -> Sweep:
        from crcr.wiring.sweep import sweep

        return sweep(self)

    @Once
    def web(self) -> WebServices:
        from crcr.wiring.web import WebServices

        return WebServices(self)
