"""Lambda entry point."""

from crcr.handlers.workers import create_dispatch
from crcr.wiring import Relay

handler = create_dispatch(Relay.on_aws())
