"""What differs between the two ways to run."""

from collections.abc import Callable
from typing import Protocol

from crcr.core.metrics import Measure
from crcr.storage.tables import Table, TableName
from crcr.tasks.queues import Queue, QueueName

Clock = Callable[[], float]


class Platform(Protocol):
    def table(self, name: TableName) -> Table: ...

    def queue(self, name: QueueName) -> Queue: ...

    def tell_operators(self, subject: str, text: str) -> None:
        """Raises Unavailable."""

    def measure(self, measure: Measure, value: float) -> None: ...

    def secret(self, name: str, meaning: str) -> str:
        """The present value of the secret setting `name`."""
