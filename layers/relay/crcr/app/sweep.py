"""The sweep function, which a schedule starts."""

from collections.abc import Callable
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from crcr.app.wiring import Relay


def create(relay: Relay) -> Callable[[dict[str, Any], LambdaContext], None]:
    def handler(event: dict[str, Any], context: LambdaContext) -> None:
        relay.sweep()

    return handler
