"""What differs between the two ways to run."""

from collections.abc import Callable
from typing import Protocol

from crcr.ports.metrics import Measure
from crcr.ports.queues import Queue, QueueName
from crcr.ports.tables import Table, TableName

Clock = Callable[[], float]


class Platform(Protocol):
    def table(self, name: TableName) -> Table: ...

    def queue(self, name: QueueName) -> Queue: ...

    def tell_operators(self, subject: str, text: str) -> None:
        """Raises Unavailable."""

    def measure(self, measure: Measure, value: float) -> None: ...

    def secret(self, name: str, meaning: str) -> str:
        """The present value of the secret setting `name`."""
