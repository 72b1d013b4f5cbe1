"""The queue seam. A message only wakes a worker: it may be lost, repeated or late."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

MAX_DELAY = 900


class QueueName(StrEnum):
    DISPATCH = "dispatch"
    REPORT = "report"
    EVALUATE = "evaluate"


class Message(Struct, frozen=True):
    body: str
    group: str  # a busy group must not hold the others up
    delay: int = 0


class Queue(Protocol):
    def send(self, messages: Sequence[Message]) -> None:
        """Raises Unavailable if any was not taken."""


Queues = Callable[[QueueName], Queue]
