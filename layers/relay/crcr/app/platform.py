"""What differs between the two ways to run."""

from typing import Protocol

from crcr.core.metrics import Measure
from crcr.storage.tables import Database
from crcr.tasks.queues import Queue, QueueName


class Platform(Database, Protocol):
    def queue(self, name: QueueName) -> Queue: ...

    def tell_operators(self, subject: str, text: str) -> None:
        """Raises Unavailable."""

    def measure(self, measure: Measure, value: float) -> None: ...

    def secret(self, name: str, meaning: str) -> str:
        """The present value of the secret setting `name`."""
