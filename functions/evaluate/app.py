"""Lambda entry point."""

from crcr.app.wiring import Relay
from crcr.app.workers import create_evaluate

handler = create_evaluate(Relay.on_aws())
