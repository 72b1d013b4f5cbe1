"""Lambda entry point."""

from crcr.handlers.webhook import create
from crcr.wiring import Relay

handler = create(Relay.on_aws())
