"""Joins the platform to the services."""

import os
import time
from functools import cache

from crcr.app.platform import Platform
from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.container import Parts
from crcr.core.metrics import Meter, TellOperators
from crcr.core.settings import Settings
from crcr.github.budget import CreationLimit
from crcr.storage.session import Storage
from crcr.tasks.queues import Queues


class Relay(Parts):
    def __init__(self, settings: Settings, platform: Platform, clock: Clock = time.time) -> None:
        super().__init__(settings, clock, platform.secret)
        self.provide(
            {
                Meter: lambda: platform.measure,
                TellOperators: lambda: platform.tell_operators,
                Queues: lambda: cache(platform.queue),
                Storage: lambda: Storage(platform, clock, lambda: self[Configurations].names()),
                CreationLimit: lambda: self._creation_limit,
            }
        )

    @classmethod
    def on_aws(cls) -> "Relay":
        # Here, so that `crcr serve` does not import boto3.
        from crcr.aws.platform import AwsPlatform

        settings = Settings(os.environ)
        return cls(settings, AwsPlatform(settings))

    def _creation_limit(self) -> int:
        return self[Configurations].recent().policy.pace.creation_limit
