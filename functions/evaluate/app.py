"""Lambda entry point."""

from crcr.handlers.workers import create_evaluate
from crcr.wiring import Relay

handler = create_evaluate(Relay.on_aws())
