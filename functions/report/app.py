"""Lambda entry point."""

from crcr.app.wiring import Relay
from crcr.app.workers import create_report

handler = create_report(Relay.on_aws())
