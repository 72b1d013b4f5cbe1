"""The platform on one machine."""

from collections.abc import Sequence

from crcr.core.clock import Clock
from crcr.core.log import logger
from crcr.core.metrics import Measure
from crcr.core.settings import Settings
from crcr.storage.tables import Address, Item, Table, TableName
from crcr.tasks.queues import QueueName
from crcr_cli.embedded.prometheus import PrometheusMetrics
from crcr_cli.embedded.queues import MemoryQueue
from crcr_cli.embedded.sqlite import Database

MOST_PER_GROUP = {QueueName.DISPATCH: 4, QueueName.REPORT: 8, QueueName.EVALUATE: 1}


class EmbeddedPlatform:
    def __init__(self, settings: Settings, database: Database, clock: Clock) -> None:
        self._settings = settings
        self._database = database
        self._queues = {name: MemoryQueue(clock, MOST_PER_GROUP[name]) for name in QueueName}
        self.metrics = PrometheusMetrics(clock)

    def table(self, name: TableName) -> Table:
        return self._database.table(name)

    def get_many(self, addresses: Sequence[Address]) -> dict[Address, Item | None]:
        return self._database.get_many(addresses)

    def queue(self, name: QueueName) -> MemoryQueue:
        return self._queues[name]

    def tell_operators(self, subject: str, text: str) -> None:
        logger.warning("For the operators", subject=subject, text=text)

    def measure(self, measure: Measure, value: float) -> None:
        logger.debug("Measured", measure=measure, value=value)
        self.metrics(measure, value)

    def secret(self, name: str, meaning: str) -> str:
        return self._settings.required(name, meaning)
