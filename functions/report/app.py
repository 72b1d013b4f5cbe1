"""Lambda entry point."""

from crcr.handlers.workers import create_report
from crcr.wiring import Relay

handler = create_report(Relay.on_aws())
