"""Lambda entry point."""

from crcr.app.wiring import Relay
from crcr.app.workers import create_dispatch

handler = create_dispatch(Relay.on_aws())
